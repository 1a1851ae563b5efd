#!/bin/sh
# git's pre-receive and post-receive hook. It tells dodo about the push on
# descriptor 3, and does what dodo answers on descriptor 4.
{
	echo "${0##*/}"
	[ -z "${GIT_QUARANTINE_PATH:-}" ] || printf 'quarantine %s\n' "$GIT_QUARANTINE_PATH"
	i=0
	while [ "$i" -lt "${GIT_PUSH_OPTION_COUNT:-0}" ]; do
		# An option is the client's text, and could pose as any line here.
		case $(printenv "GIT_PUSH_OPTION_$i") in
		detach) echo detach ;;
		preview) echo preview ;;
		*) echo option ;;
		esac
		i=$((i + 1))
	done
	while read -r line; do printf 'ref %s\n' "$line"; done
	echo end
} >&3
while IFS= read -r line <&4; do
	case $line in
	accept) exit 0 ;;
	refuse) exit 1 ;;
	*) printf '%s\n' "${line#>}" ;;
	esac
done
exit 1
