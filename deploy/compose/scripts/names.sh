#!/bin/sh
trap exit TERM
while :; do
	write_hosts
	sleep 3 &
	wait
done
