# Values for `app run --image busybox:1.35`. It serves on 8080 and 9000, and every
# path below /cgi-bin/echo answers with the request's headers.
command:
  - sh
  - -c
  - |
    mkdir -p /www/cgi-bin && cd /www && hostname >index.html
    head -c 3000000 /dev/zero >big
    printf '#!/bin/sh\nprintf "Content-Type: text/plain\\r\\n\\r\\n"; env\n' >cgi-bin/echo && chmod +x cgi-bin/echo
    httpd -p 9000
    trap exit TERM; httpd -f -p 8080 & wait
