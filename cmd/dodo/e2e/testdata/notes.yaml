# Values for `app run --image busybox:1.35 --volume /data`. A request for /cgi-bin/note?TEXT on port 8080 adds a line to
# /data/notes, and is answered once that is on the disk. If /data/pinned has the inode of /data, it starts on no copy.
# /cgi-bin/churn?TEXT also changes a piece of the benchmark's data.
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
    cat >cgi-bin/churn <<'E'
    #!/bin/sh
    file=/data/large at=$((RANDOM % 16384))
    [ -e $file ] || file=/data/parts/$(ls /data/parts | shuf -n 1) at=0
    dd if=/dev/urandom of=$file bs=64k count=1 seek=$at conv=notrunc 2>/dev/null && exec /www/cgi-bin/note
    E
    chmod +x cgi-bin/*
    echo listening
    httpd -f -p 8080 & wait
