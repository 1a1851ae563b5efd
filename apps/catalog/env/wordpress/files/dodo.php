<?php
/**
 * Plugin Name: dodo
 * Description: Signs in the environment's members. It is written anew at every start.
 */

// A pod may be unable to reach or trust the site's own address, and WordPress's updates depend on this request.
add_filter('cron_request', function ($request) {
    $request['url'] = 'http://127.0.0.1/wp-cron.php?doing_wp_cron=' . $request['key'];
    $request['args']['headers'] = ['Host' => parse_url(WP_HOME, PHP_URL_HOST), 'X-Forwarded-Proto' => 'https'];
    return $request;
});

if (!getenv('OIDC_ISSUER')) return;

// No other host can set a cookie with this prefix.
const DODO_COOKIE = '__Host-sign-in';

add_filter('login_message', function ($message) {
    $url = add_query_arg('action', 'dodo', wp_login_url());
    return $message . '<p><a class="button button-large" href="' . esc_url($url) . '">Sign in with dodo</a></p>';
});

// This is OpenID Connect's code flow, with PKCE.
add_action('login_form_dodo', function () {
    $verifier = bin2hex(random_bytes(32));
    dodo_remember($verifier, time() + HOUR_IN_SECONDS);
    wp_redirect(getenv('OIDC_ISSUER') . '/oidc/authorize?' . http_build_query(dodo_client() + [
        'response_type' => 'code',
        'scope' => 'openid profile email',
        'state' => wp_hash($verifier),
        'code_challenge' => rtrim(strtr(base64_encode(hash('sha256', $verifier, true)), '+/', '-_'), '='),
        'code_challenge_method' => 'S256',
    ]));
    exit;
});

add_action('login_form_login', function () {
    if (!isset($_GET['code'], $_GET['state'])) return;
    $verifier = $_COOKIE[DODO_COOKIE] ?? null;
    if (!is_string($verifier) || wp_hash($verifier) !== $_GET['state']) wp_die('This sign-in did not begin in this browser.', 403);
    dodo_remember('', 1);
    $token = dodo_ask('/oidc/token', ['method' => 'POST', 'body' => dodo_client() + [
        'grant_type' => 'authorization_code',
        'code' => $_GET['code'],
        'code_verifier' => $verifier,
        'client_secret' => getenv('OIDC_CLIENT_SECRET'),
    ]]);
    $user = dodo_user(dodo_ask('/oidc/userinfo', ['headers' => ['Authorization' => "Bearer $token->access_token"]]));
    wp_set_auth_cookie($user->ID);
    do_action('wp_login', $user->user_login, $user);
    wp_safe_redirect(admin_url());
    exit;
});

function dodo_client() {
    return ['client_id' => getenv('OIDC_CLIENT_ID'), 'redirect_uri' => WP_HOME . '/wp-login.php'];
}

function dodo_remember($verifier, $until) {
    setcookie(DODO_COOKIE, $verifier, ['expires' => $until, 'path' => '/', 'secure' => true, 'httponly' => true, 'samesite' => 'Lax']);
}

function dodo_ask($path, $request) {
    $answer = wp_remote_request(getenv('OIDC_ISSUER') . $path, $request + ['sslcertificates' => '/etc/dodo/trust/ca.crt', 'timeout' => 20]);
    if (is_wp_error($answer)) wp_die(esc_html('The portal cannot be reached: ' . $answer->get_error_message()), 502);
    if (wp_remote_retrieve_response_code($answer) != 200) wp_die('The portal has refused this sign-in.', 403);
    return json_decode(wp_remote_retrieve_body($answer));
}

// A member is known by their subject alone, so they never get an account that has merely their name or address.
function dodo_user($member) {
    $user = get_users(['meta_key' => 'dodo_subject', 'meta_value' => $member->sub])[0] ?? null;
    if (!$user) {
        $id = wp_insert_user([
            'user_login' => $member->preferred_username,
            'user_email' => $member->email,
            'user_pass' => wp_generate_password(32),
            'display_name' => $member->name ?? $member->preferred_username,
            'role' => getenv('MEMBER_ROLE'),
            'meta_input' => ['dodo_subject' => $member->sub],
        ]);
        if (is_wp_error($id)) wp_die($id, 409);
        $user = get_userdata($id);
    }
    $is_admin = in_array(getenv('OIDC_ADMIN_GROUP'), $member->groups ?? [], true);
    if ($is_admin != in_array('administrator', $user->roles, true)) {
        $user->set_role($is_admin ? 'administrator' : getenv('MEMBER_ROLE'));
    }
    return $user;
}
