needs: [storage]
generate:
  password: password
link:
  variable: REDIS_URL
  scheme: redis
  port: 6379
  numbered: 63
  # The file brings the user back after a restart.
  grant: |
    grep -q '^include /data/links' /etc/valkey/valkey.conf || { echo "its chart is too old for links; update it first" >&2; exit 1; }
    user="$LINK_USER reset on >$LINK_PASSWORD ~* &* +@all -@admin -flushall -swapdb -move -copy -select +select|$LINK_DATABASE"
    echo "ACL SETUSER $user" | valkey-cli | grep -x OK
    umask 077 && mkdir -p /data/links
    echo "user $user" >"/data/links/$LINK_USER.new" && sync "/data/links/$LINK_USER.new"
    mv "/data/links/$LINK_USER.new" "/data/links/$LINK_USER.conf"
  revoke: |
    rm -f "/data/links/$LINK_USER.conf"
    valkey-cli ACL DELUSER "$LINK_USER" | grep -x '[01]'
  drop: |
    valkey-cli -n "$LINK_DATABASE" FLUSHDB | grep -x OK
