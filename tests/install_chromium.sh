#!/bin/sh
# Makes sure the browser tests have a Chromium: the one on PATH, Debian's, or Playwright's own.
set -eu
if command -v chromium >/dev/null; then
    exit 0
elif [ "$(id -u)" = 0 ] && grep -qsx 'ID=debian' /etc/os-release; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null
else
    "$1" install chromium
fi
