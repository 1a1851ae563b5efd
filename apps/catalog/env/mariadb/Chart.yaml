apiVersion: v2
name: mariadb
version: 1.1.0
appVersion: "10.11.19"
description: A MariaDB database, which speaks the MySQL protocol
