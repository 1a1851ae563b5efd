<?php
// This installs WordPress, and gives its admin the secret's password. One changed in WordPress stays until the secret changes.

for ($tries = 1; ; $tries++) {
    try {
        new mysqli(getenv('WORDPRESS_DB_HOST'), 'wordpress', getenv('WORDPRESS_DB_PASSWORD'), 'wordpress');
        break;
    } catch (mysqli_sql_exception $error) {
        if ($tries == 300) throw $error;
        sleep(1);
    }
}

is_dir('wp-content/mu-plugins') || mkdir('wp-content/mu-plugins');
copy(__DIR__ . '/dodo.php', 'wp-content/mu-plugins/dodo.php');

// These take the place of WordPress's own, which send mail.
function wp_new_blog_notification() {}
function wp_password_change_notification() {}

define('WP_INSTALLING', true);
$_SERVER['HTTP_HOST'] = parse_url(getenv('SITE_URL'), PHP_URL_HOST);
require 'wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

// WordPress expects a password as a form would send it.
[$login, $secret] = [getenv('ADMIN_USER'), wp_slash(getenv('ADMIN_PASSWORD'))];
if (!is_blog_installed()) {
    // The installer would ask the site, which is not up yet, whether it can have plain addresses.
    add_filter('pre_http_request', fn() => new WP_Error('installing'));
    wp_install($_SERVER['HTTP_HOST'], $login, getenv('ADMIN_EMAIL'), true, '', $secret);
    $wp_rewrite->set_permalink_structure('/%postname%/');
    delete_option('rewrite_rules');
}
if (get_option('dodo_admin_password') !== wp_hash($secret)) {
    // A first start that was cut short may have left the tables with no admin.
    $id = username_exists($login) ?: wp_insert_user(
        ['user_login' => $login, 'user_pass' => $secret, 'user_email' => getenv('ADMIN_EMAIL'), 'role' => 'administrator']);
    if (is_wp_error($id)) throw new Exception($id->get_error_message());
    wp_set_password($secret, $id);
    update_option('dodo_admin_password', wp_hash($secret));
}
