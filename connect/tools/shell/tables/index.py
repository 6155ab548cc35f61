"""Which table holds each program. Written by `python -m tests.tools.shell.index`."""

FAMILIES = {
    "cloud": """
        aws az cdk cdktf doctl firebase fly flyctl gcloud gsutil heroku netlify pulumi railway rclone s3cmd sam
        serverless sls supabase terraform terragrunt tofu vagrant vault vercel wrangler
    """,
    "containers": """
        argocd docker docker-compose eksctl flux helm k k3d kind kops kubectl minikube nerdctl oc podman
        podman-compose
    """,
    "core": """
        . : [ ack ag alias arch ash awk b2sum base32 base64 basename bash bat bc break builtin busybox bzcat
        caffeinate cal cat cd chroot chrt cksum clear cmp column comm command continue cross-env cut dash date declare
        df diff dig dir dirname dirs doas dotenv du echo egrep env eval exa exec exit expand export expr eza false fd
        fdfind fgrep file find findmnt fish flock fmt fold free gawk getconf getent grep groups gsed gtimeout head
        help hexdump history host hostname iconv id ionice iostat jobs join jq ksh less let local locale ls
        lsb_release lsblk lscpu lsmod lsof lspci lsusb ltrace man mawk md5 md5sum more nawk netstat nice nl nm nohup
        nproc nslookup numfmt objdump od otool parallel paste pgrep pidof ping popd printenv printf ps pstree pushd
        pwd read readelf readlink readonly realpath return rev rg runuser script sed seq set setsid sh sha1sum
        sha256sum sha512sum shasum shellcheck shift shopt shuf sleep sort source stat stdbuf strace strings su sudo
        sw_vers tac tail taskset test time timeout tokei top tput tr traceroute trap tree true tty type typeset ulimit
        umask uname unbuffer unexpand uniq unset uptime valgrind vdir vmstat w wait watch wc whereis which who whoami
        whois xargs xvfb-run xxd xzcat yes yq zcat zgrep zipinfo zsh
    """,
    "databases": """
        bq clickhouse-client cockroach cqlsh dropdb dropuser duckdb mariadb mongo mongorestore mongosh mysql
        mysqladmin pg_dropcluster pg_dump pg_dumpall pg_isready pg_resetwal pg_restore pgcli psql redis-cli snowsql
        sqlcmd sqlite3 valkey-cli
    """,
    "files": """
        bsdtar bunzip2 bzip2 chattr chgrp chmod chown cp curl dd dos2unix ed ex gtar gunzip gzip http https install ln
        mkdir mkfifo mktemp mv nano nc ncat netcat nvim openssl patch rimraf rm rmdir rsync scp setfacl shred socat
        sponge srm ssh ssh-keygen tar tee touch trash truncate unlink unxz unzip vi vim wget wipe xh xz zip zstd
    """,
    "languages": """
        alembic black bun bundle bunx cargo cc clang clang++ cmake conda dbmate deno django-admin dotnet eslint flyway
        g++ gcc gem go gofmt hatch java javac liquibase make mamba micromamba mix mypy ninja node nodejs npm npx pdm
        perl php pip pipenv pipx pnpm pnpx poetry prettier prisma pypy python rails rake ruby ruff rustc rustup rye
        sequelize sequelize-cli ts-node tsc tsx twine typeorm uv uvx yarn
    """,
    "system": """
        apk apt apt-cache apt-get blkdiscard brew btrfs claude connect connect-agents crontab cryptsetup deluser
        diskutil dmesg dnf dpkg dpkg-query fdisk gdisk groupdel halt ifconfig ip ip6tables iptables journalctl kill
        killall launchctl lvremove mke2fs mkfs mkswap mount nft nvidia-smi parted pkill poweroff pvremove reboot
        service sfdisk sgdisk shutdown snap ss sysctl systemctl tmux ufw userdel vgremove wipefs yum zfs zpool zypper
    """,
    "vcs": """
        gh git glab hg jj svn
    """,
}
