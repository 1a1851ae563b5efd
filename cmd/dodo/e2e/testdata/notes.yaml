# Values for `app run --image busybox:1.35 --volume /data`. A request for /cgi-bin/note?TEXT on port 8080 adds a line to
# /data/notes, and is answered once that is on the disk. If /data/pinned has the inode of /data, it starts on no copy.
command:
  - sh
  - -c
  - |
    trap exit TERM
    if [ -e /data/pinned ] && [ "$(cat /data/pinned)" != "$(stat -c %i /data)" ]; then sleep 9999 & wait; fi
    mkdir -p /www/cgi-bin && cd /www && ln -s /data data
    cat >cgi-bin/note <<'E'
    #!/bin/sh
    echo "$QUERY_STRING" >>/data/notes && sync /data/notes || exit
    printf 'Content-Type: text/plain\r\n\r\nnoted %s from %s %s\n' "$QUERY_STRING" "$HTTP_X_FORWARDED_FOR" "$HTTP_REMOTE_USER"
    E
    chmod +x cgi-bin/note
    echo listening
    httpd -f -p 8080 & wait
