<?php

use MediaWiki\Auth\AbstractPrimaryAuthenticationProvider;
use MediaWiki\Auth\AuthenticationRequest;
use MediaWiki\Auth\AuthenticationResponse;
use MediaWiki\Auth\AuthManager;
use MediaWiki\Auth\ButtonAuthenticationRequest;
use MediaWiki\Language\RawMessage;
use MediaWiki\MediaWikiServices;

// What the portal sends back with the browser.
class DodoAnswer extends AuthenticationRequest {
    public $code;
    public $state;

    public function getFieldInfo() {
        $field = ['type' => 'hidden', 'optional' => true];
        return ['code' => $field, 'state' => $field];
    }
}

// The image has no extension for OpenID Connect. This is its code flow, with PKCE.
class DodoSignIn extends AbstractPrimaryAuthenticationProvider {
    // The portal returns to one fixed path, and MediaWiki wants the answer at an address of its own choice.
    public static function onBeforeInitialize($title, $unused, $output, $user, $request) {
        if (strtok($request->getRequestURL(), '?') !== '/dodo-login') return;
        $next = $request->getSession()->getSecret('dodo-return') ?? '/wiki/Special:UserLogin';
        $request->response()->header('Location: ' . wfAppendQuery($next, $request->getValues('code', 'state')));
        exit;
    }

    public function getAuthenticationRequests($action, array $options) {
        $label = new RawMessage('Sign in with dodo');
        return $action === AuthManager::ACTION_LOGIN ? [new ButtonAuthenticationRequest('dodo', $label, $label, true)] : [];
    }

    public function beginPrimaryAuthentication(array $reqs) {
        $button = ButtonAuthenticationRequest::getRequestByName($reqs, 'dodo');
        if (!$button) return AuthenticationResponse::newAbstain();
        [$state, $verifier] = [bin2hex(random_bytes(16)), bin2hex(random_bytes(32))];
        $this->manager->setAuthenticationSessionData('dodo', [$state, $verifier]);
        $this->manager->getRequest()->getSession()->setSecret('dodo-return', $button->returnToUrl);
        $query = http_build_query(self::client() + [
            'response_type' => 'code',
            'scope' => 'openid profile',
            'state' => $state,
            'code_challenge' => rtrim(strtr(base64_encode(hash('sha256', $verifier, true)), '+/', '-_'), '='),
            'code_challenge_method' => 'S256',
        ]);
        return AuthenticationResponse::newRedirect([new DodoAnswer()], getenv('OIDC_ISSUER') . "/oidc/authorize?$query");
    }

    public function continuePrimaryAuthentication(array $reqs) {
        $answer = AuthenticationRequest::getRequestByClass($reqs, DodoAnswer::class);
        [$state, $verifier] = $this->manager->getAuthenticationSessionData('dodo');
        if (!$answer || !$state || $answer->state !== $state) return self::refuse('This sign-in did not begin in this browser.');
        $token = self::ask('/oidc/token', ['method' => 'POST', 'postData' => self::client() + [
            'grant_type' => 'authorization_code',
            'code' => $answer->code,
            'code_verifier' => $verifier,
            'client_secret' => getenv('OIDC_CLIENT_SECRET'),
        ]]);
        $member = $token ? self::ask('/oidc/userinfo', [], $token->access_token) : null;
        if (!$member) return self::refuse('The portal has refused this sign-in, or cannot be reached.');

        // A member is known by their subject alone, so they never get an account that has merely their name.
        $users = MediaWikiServices::getInstance()->getUserFactory();
        $id = self::database()->selectField('updatelog', 'ul_value', ['ul_key' => "dodo-member:$member->sub"], __METHOD__);
        $user = $id ? $users->newFromId($id) : $users->newFromName($member->preferred_username, 'usable');
        if (!$user || !$id && $user->isRegistered()) return self::refuse('Another account of this wiki has your name.');
        $this->manager->setAuthenticationSessionData('dodo-member', (array)$member);
        return AuthenticationResponse::newPass($user->getName());
    }

    public function postAuthentication($user, AuthenticationResponse $response) {
        $member = $this->manager->getAuthenticationSessionData('dodo-member');
        if (!$member || $response->status !== AuthenticationResponse::PASS) return;
        // This is MediaWiki's only table of lasting keys and values that a user cannot reset.
        self::database()->insert('updatelog', ['ul_key' => "dodo-member:$member[sub]", 'ul_value' => $user->getId()], __METHOD__, ['IGNORE']);
        $groups = MediaWikiServices::getInstance()->getUserGroupManager();
        $isAdmin = in_array(getenv('OIDC_ADMIN_GROUP'), $member['groups'] ?? [], true);
        foreach (['sysop', 'bureaucrat', 'interface-admin'] as $group) {
            $isAdmin ? $groups->addUserToGroup($user, $group) : $groups->removeUserFromGroup($user, $group);
        }
    }

    public function testUserExists($username, $flags = 0) { return false; }
    public function accountCreationType() { return self::TYPE_NONE; }
    public function beginPrimaryAccountCreation($user, $creator, array $reqs) { return AuthenticationResponse::newAbstain(); }
    public function providerAllowsAuthenticationDataChange(AuthenticationRequest $req, $checkData = true) { return StatusValue::newGood('ignored'); }
    public function providerChangeAuthenticationData(AuthenticationRequest $req) {}

    private static function client() {
        return ['client_id' => getenv('OIDC_CLIENT_ID'), 'redirect_uri' => getenv('SITE_URL') . '/dodo-login'];
    }

    private static function database() {
        return MediaWikiServices::getInstance()->getConnectionProvider()->getPrimaryDatabase();
    }

    private static function refuse($why) {
        return AuthenticationResponse::newFail(new RawMessage($why));
    }

    private static function ask($path, $options, $token = null) {
        $request = MediaWikiServices::getInstance()->getHttpRequestFactory()
            ->create(getenv('OIDC_ISSUER') . $path, $options + ['caInfo' => '/etc/dodo/trust/ca.crt'], __METHOD__);
        if ($token) $request->setHeader('Authorization', "Bearer $token");
        return $request->execute()->isOK() ? json_decode($request->getContent()) : null;
    }
}
