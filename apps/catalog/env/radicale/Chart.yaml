apiVersion: v2
name: radicale
version: 1.0.0
appVersion: "3.8.3"
description: Calendars, tasks and contacts for any CalDAV or CardDAV app
