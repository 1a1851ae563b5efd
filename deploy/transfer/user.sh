#!/bin/sh
# Adds the user files, who is the app's. The arguments are UID:GID, if that is known, and the IDs of further groups.
set -eu
id=${1:-$(cat /.dodo/user)}
owner=$(stat -c %u:%g /volume)
if [ "${id%:*}" = 0 ]; then
	# Many programs start as root, take their folder, and go on as another user.
	[ "${owner%:*}" = 0 ] || id=$owner
elif [ "${owner%:*}" = 0 ]; then
	# rsync sets the time of the folder that it fills, which only its owner may.
	chown "${id%:*}" /volume || true
fi
echo "files:x:$id::/volume:/bin/sh" >>/etc/passwd
for group in $2; do echo "group$group:x:$group:files" >>/etc/group; done
