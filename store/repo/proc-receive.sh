#!/bin/sh
# git's proc-receive hook, which leaves the branches of a push to dodo. dodo knows them from pre-receive, so git's
# own list is dropped. Of dodo's lines on descriptor 4, those with < are packets for git, and the others for the user.
exec 5<&0
cat <&5 >/dev/null 3>&- 4<&- &
printf '000dversion=10000'
printf 'proc-receive\nend\n' >&3
while IFS= read -r line <&4; do
	case $line in
	accept) exit 0 ;;
	'<'*) printf %s "${line#<}" ;;
	*) printf '%s\n' "${line#>}" >&2 ;;
	esac
done
exit 1
