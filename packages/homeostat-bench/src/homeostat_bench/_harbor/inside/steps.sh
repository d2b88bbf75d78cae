# What the scripts in a Harbor container share. They run commands and hand back what came of them.
root=/tmp/homeostat
out=$root/out
export PATH="$PATH:/tmp/homeostat-bin"
export GIT_AUTHOR_NAME=Developer GIT_AUTHOR_EMAIL=developer@example.invalid
export GIT_COMMITTER_NAME=Developer GIT_COMMITTER_EMAIL=developer@example.invalid

require() {
    for program; do
        command -v "$program" >/dev/null || { echo "The image has no $program, which Harbor runs need."; exit 1; }
    done
}

# As in a sandbox, commands do not run as root. PostgreSQL, for one, would refuse.
as_developer() {
    require git setsid
    export HOME=$root/home
    ((EUID == 0)) || return 0
    require setpriv
    if [[ ! -d $HOME ]]; then
        grep -q '^[^:]*:[^:]*:1000:' /etc/passwd || echo "developer:x:1000:1000::$HOME:/bin/sh" >>/etc/passwd
        mkdir -p "$HOME" && chown -R 1000:1000 "$root" || exit 1
    fi
    exec setpriv --reuid 1000 --regid 1000 --clear-groups bash "$0"
}

begin() {
    rm -rf "$out" "$root/outputs.tar"
    mkdir -p "$out" "$root/home"
    exec >"$out/log" 2>&1
    trap hand_back EXIT
    require timeout xargs
}

now_ms() {
    local now=${EPOCHREALTIME:-$(date +%s)000000}
    echo $((${now//[.,]/} / 1000))
}

# step NAME SECONDS INPUT COMMAND...: leaves NAME.out, NAME.err, and NAME.end with the exit code and the time.
# INT comes first, since only then does Claude Code report what it has spent.
step() {
    local name=$1 seconds=$2 input=$3 start code
    shift 3
    start=$(now_ms)
    timeout -s INT -k 6 "$seconds" "$@" <"$input" >"$out/$name.out" 2>"$out/$name.err" &
    group=$!
    wait "$group" 2>/dev/null
    code=$?
    echo "$code $(($(now_ms) - start)) $seconds" >"$out/$name.end"
    return "$code"
}

# step_alone NAME SECONDS COMMAND...: a step without input, which leaves nothing running.
step_alone() {
    step "$1" "$2" /dev/null "${@:3}"
    local code=$?
    kill -KILL -- "-$group" 2>/dev/null
    return "$code"
}

# serve NAME SECONDS RUN READY: starts a service, which outlives this script, and waits for it.
serve() {
    local deadline=$((SECONDS + $2)) log=$root/service-$1
    setsid /bin/sh -c '/bin/sh -c "$1"; echo $? >"$2"' sh "$3" "$log.ended" </dev/null >"$log" 2>&1 &
    until timeout "$2" /bin/sh -c "$4" </dev/null >"$log.ready" 2>&1 && [[ ! -e $log.ended ]]; do
        if ((SECONDS > deadline)) || [[ -e $log.ended ]]; then
            cat "$log" "$log.ready" | tail -c 1500 >"$out/unready-$1"
            return 1
        fi
        sleep 0.2
    done
}

# These two go around the start of services. They list the files that were written here, and keep git from seeing them.
watch_writes() {
    touch "$root/stamp" && sleep 0.02
}

list_writes() {
    find . -name .git -prune -o ! -type d -cnewer "$root/stamp" -printf '%P\0' >"$out/written"
    mkdir -p .git/info
    git ls-files -z --others --directory --exclude-standard | while IFS= read -rd '' path; do
        [[ -z $(find "./$path" ! -type d -cnewer "$root/stamp" -print -quit) ]] || echo "/$path"
    done >>.git/info/exclude
}

hand_back() {
    for ended in "$root"/service-*.ended; do
        [[ ! -e $ended ]] || tail -c 1500 "${ended%.ended}" >"$out/${ended##*/}"
    done
    tar -cf "$root/outputs.tar" -C "$out" . 2>/dev/null
}

# lay NAME: removes the paths that NAME.removed lists, and unpacks NAME.tar in their place.
lay() {
    xargs -0 rm -rf -- <"$root/$1.removed" && tar -xf "$root/$1.tar" --no-same-owner || exit 1
    rm "$root/$1.removed" "$root/$1.tar"
}

# matching PATTERN...: the files under the work folder that the globs name, each ended by a zero byte.
matching() (
    cd "$root/work" || exit
    shopt -s globstar dotglob nullglob
    IFS=
    for file in $@; do
        if [[ -f $file ]]; then printf '%s\0' "$file"; fi
    done
)

remove_reports() {
    matching "$@" | (cd "$root/work" && xargs -0 rm -f --)
}

keep_reports() {
    matching "$@" | tar -czf "$out/reports.tar.gz" -C "$root/work" --dereference --hard-dereference --null -T -
}

# pack ARCHIVE PATH...: all files here that git does not ignore, and these. Which of them have changed is decided
# elsewhere, from the real history. The agent's own .git can only add to them, as `git add --force` does.
pack() {
    local archive=$1 empty
    shift
    # The agent may have removed the folder or locked it, and a pipe named .gitignore would hang git.
    mkdir -p "$PWD" && chmod -R u+rX "$PWD" 2>/dev/null
    cd "$PWD" && find . -name .gitignore -type p -delete
    empty=$(mktemp -d) && git init -q --bare --template= "$empty" || return 1
    files() { timeout 600 git -c core.excludesFile=/dev/null --git-dir="$empty" --work-tree=. ls-files -z "$@"; }
    files --others --exclude-standard >"$empty/list" || return 1
    GIT_INDEX_FILE=$PWD/.git/index files >>"$empty/list" 2>/dev/null
    printf '%s\0' .git/index "$@" >>"$empty/list"
    sort -zu "$empty/list" |
        tar -czf "$archive.partial" --exclude='*/.git' --ignore-failed-read --hard-dereference --null -T - 2>/dev/null
    (($? <= 1)) && mv "$archive.partial" "$archive"
}
