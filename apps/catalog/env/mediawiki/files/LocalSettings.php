<?php
// The installer wrote this, with the wiki's keys and databases.
require '/var/www/data/LocalSettings.php';

$wgServer = getenv('SITE_URL');
$wgArticlePath = '/wiki/$1';
$wgSitename = getenv('WIKI_TITLE');
$wgMetaNamespace = 'Project';
$wgLanguageCode = getenv('WIKI_LANGUAGE');
$wgCacheDirectory = '/tmp/mediawiki';
$wgSessionCacheType = CACHE_DB;
$wgEnableEmail = false;
$wgPingback = false;
// These are the ingress's possible addresses. Without them, all visitors would share one limit on wrong passwords.
$wgCdnServersNoPurge = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'];

$wgGroupPermissions['*']['read'] = getenv('WIKI_PUBLIC') === 'true';
$wgGroupPermissions['*']['edit'] = false;
$wgGroupPermissions['*']['createaccount'] = false;
$wgGroupPermissions['*']['autocreateaccount'] = true;

// Files are served through MediaWiki, so that only the wiki's readers get them.
$wgEnableUploads = true;
$wgUploadDirectory = '/var/www/data/images';
$wgUploadPath = '/img_auth.php';

wfLoadExtensions(['Cite', 'ParserFunctions', 'VisualEditor', 'WikiEditor']);

if (getenv('OIDC_ISSUER')) {
    $wgAutoloadClasses['DodoSignIn'] = __DIR__ . '/DodoSignIn.php';
    $wgAuthManagerAutoConfig['primaryauth']['dodo'] = ['class' => 'DodoSignIn', 'sort' => 0];
    $wgHooks['BeforeInitialize'][] = 'DodoSignIn::onBeforeInitialize';
}

eval(getenv('WIKI_SETTINGS'));
