"""Commands for real bash to run in a scratch folder. None reaches outside it."""

SETUP = r"""
git init -q -b main . && mkdir src bin
printf 'b 2\na 1\na 1\n' > a.txt && echo x > b.txt && echo 'def f(): pass' > src/m.py
printf '#!/bin/sh\n: > made\n' > bin/ls && chmod +x bin/ls
git add . && git commit -qm first && git branch old && git tag v1 && echo more >> b.txt
"""


def _lines(text):
    """One command to a line, with ⏎ for a line break inside it."""
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]


# Each succeeds after SETUP.
READS = _lines(r"""
ls
ls -la src/ *.txt ~
/bin/ls
pwd; echo ===; whoami || true
cat a.txt | head -n 2 | tail -1
cat a.txt 2>&1 | head
ls missing 2>/dev/null || echo none >&2
ls &>/dev/null && echo there
ls > /dev/null 2>&1
wc -l < a.txt
cd src && ls
(cd src; pwd)
{ ls; pwd; } | wc -l
! grep -q z a.txt
grep -rn "def " --include=*.py .
grep -E 'a|b' a.txt | cut -d' ' -f1 | tr a-z A-Z
grep -c "1$" a.txt
sort a.txt -k2,2n | uniq -c | sort -rn
uniq -f 1 a.txt
sort src/*.py
sed -n 1,50p a.txt
sed -n '1,2p;$p' a.txt b.txt
sed -n '/^a/,/w x/p' a.txt
sed -E -e 's/[^/]*\/(w)/e/g' -e 's|a|b|' a.txt
awk '{print $1}' a.txt
awk -F' ' 'NR>1 && /a|b/ {n += $2} END {print n}' a.txt
awk '{print $1 " | " $2}' a.txt
find . -name '*.py' -not -path './.git/*'
find src -type f \( -name a -o -name m.py \) -print0 | xargs -0 wc -l
find . -name '*.py' -exec grep -l def {} +
find src -type f -exec sed -n 1p {} \;
n=m.py; find . -name "$n"
ls src | xargs -I{} cat src/{}
git status
git status --short --branch
git --no-pager log --oneline -5 --format='%h %s'
git log --since="$(date +%F)" -- src
git diff
git diff --stat HEAD -- b.txt
git show HEAD:a.txt
git blame -L1,2 a.txt
git -C src ls-files
git grep -n def
git branch
git branch -avv
git branch --show-current
git branch --list 'o*'
git branch --merged
git tag
git tag -l 'v*'
git stash list
git remote -v
git reflog -3
git config --get core.bare
git rev-parse HEAD@{0}
cd "$(git rev-parse --show-toplevel)" && ls
GIT_PAGER=cat LC_ALL=C git log -1
bash -lc 'ls && cat a.txt'
sh -c "wc -l a.txt"
bash -euo pipefail -c 'ls | wc -l'
set -euo pipefail; ls
env LC_ALL=C sort a.txt
timeout 5 nice -n 5 cat a.txt
time ls
command -v git
echo "home: $HOME ${HOME%/*} ${x:-none} $? $((1 + 2))"
echo `pwd` $(ls | wc -l)
echo 'a > b; $(touch made)' "\$(touch made)" \> made
echo a # ; touch made
printf '%s\n' a $'b\tc'
date -u +%Y-%m-%d
date -Iseconds -d yesterday
diff <(sort a.txt) <(sort a.txt)
for f in *.txt; do echo "$f"; head -1 "$f"; done
while IFS= read -r line; do echo "$line"; done < a.txt
f=a.txt; if [ -f "$f" ]; then cat "$f"; else echo no; fi
[[ -d src && -f a.txt ]] && echo yes
case a in a|b) ls;; *) pwd;; esac
cat <<'EOF' | wc -l⏎$(touch made)⏎EOF
cat <<EOF⏎it's $HOME⏎EOF
grep a <<< "a b"
ls \⏎  -l |⏎  wc -l⏎# done⏎pwd
stat a.txt; du -sh src; basename src/m.py; sha256sum a.txt
ls | tee /dev/null
""")

# Each changes something after SETUP.
WRITES = _lines(r"""
touch made
rm a.txt
echo a > made
echo a >> a.txt
echo a >| made
ls 2> made
ls &> made
ls >& made
> made
cat <> made
{ ls; } > made
ls >/dev/null >made
echo a 1< a.txt > /dev/stdout
ls; touch made
ls & touch made; wait
ls⏎\touch made
echo \ #; touch made
echo a#; touch made
echo a\⏎#; touch made
ls # a \⏎touch made
tou\⏎ch made
echo $(touch made)
echo "`touch made`"
echo `echo \`touch made\``
echo "$\⏎(touch made)"
echo ${x:-`touch made`}
echo "${x:-'$(touch made)'}"
echo ${x:-"}"}; touch made
cat <(touch made)
cat <<EOF⏎`touch made`⏎EOF
cat <<EOF⏎EO\⏎F⏎touch made⏎EOF
cat <<EOF > made⏎a⏎EOF
cat <<< $(touch made)
x='a[$(touch made)]'; echo $((x))
x='a[$(touch made)]'; echo ${!x}
x='a[$(touch made)]'; echo ${HOME:x}
x='$(touch made)'; echo ${x@P}
x='a[$(touch made)]'; [[ $x -eq 1 ]]
test -v 'a[$(touch made)]'
x='-v a[$(>made)]'; [ $x ]
printf -v 'a[$(touch made)]' b
read 'a[$(touch made)]' < a.txt
sort -o made a.txt
sort -ro made a.txt
sort a.txt --out=made
sort 2>/dev/null -o made a.txt
sort {-o,made} a.txt
sort $'\x2do' made a.txt
x=-omade; sort "$x" a.txt
x=' -omade'; sort a.txt$x
sort -T -- -o made a.txt
echo -omade | xargs sort a.txt
echo output | xargs -IQ sort --Q=made a.txt --
uniq a.txt 99999999999>/dev/null
x='1 PATH=bin'; command export a=$x; ls
uniq a.txt made
uniq ./*.txt
ls | tee made
sed -i s/a/b/ a.txt
sed s/a/b/ a.txt --in-pl
sed -ni 1p a.txt
sed -n 'w made' a.txt
sed 's/a/b/w made' a.txt
sed -e p -e '1e touch made' a.txt
sed 's/.*/touch made/e' a.txt
sed 's/[/]/p/w made' a.txt
awk '{print > "made"}' a.txt
awk '{print ";" | "tee made"}' a.txt
awk 'BEGIN {system("touch made")}'
awk 'BEGIN {"touch made" | getline}'
find . -name a.txt -delete
find . -fprint made
find . -name a.txt -exec rm {} \;
find . -name a.txt -execdir sh -c 'touch made' \;
x=-delete; find a.txt "$x"
git add b.txt
git commit -qam second
git branch new
git branch -v new
git branch -D old
git tag v2
git stash
git checkout -q old
git config a.b c
git remote add a b
git reflog expire --expire=all --all
git diff --output=made
git log --output made
git grep -O'touch made' def
git -c diff.external=bin/ls diff
GIT_EXTERNAL_DIFF=bin/ls git diff
export GIT_EXTERNAL_DIFF=bin/ls; git diff
PATH=bin ls
PATH=bin; ls
env PATH=bin ls
for PATH in bin; do ls; done
bin/ls
cd bin && ./ls
ls() { touch made; }; ls
function ls { touch made; }; ls
x=touch; $x made
{touch,made}
eval 'touch made'
bash -c 'touch made'
bash bin/ls
echo 'touch made' | sh
sh -c 'ls &>/dev/null touch made; wait'
sh -c '[[ a || touch made ]]'
echo made | xargs touch
echo touch made | xargs env
timeout 5 touch made
time touch made
command touch made
trap 'touch made' EXIT
case a in a) touch made;; esac
case a in esac; touch made
case $(touch made) in a) ls;; esac
for x in $(touch made); do ls; done
set -- a; for x do touch made; done
if ls; then touch made; fi
""")
