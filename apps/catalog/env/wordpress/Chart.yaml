apiVersion: v2
name: wordpress
version: 1.0.0
appVersion: "7.1.3"
description: A website or blog, on MariaDB
