"""The man page and the completions, in the real formatter and shells, against `--help`."""

import os
import re

import pytest
from shell import call, run

# Zsh completes only on a terminal. This types a line into one, and prints each word offered.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'fpath=("$FOLDER" $fpath); autoload compinit; compinit -u -D; bindkey -e
  compadd() { local -a found
    if (( ${@[(I)-[OAD]]} )); then builtin compadd "$@"; return; fi
    builtin compadd -O found "$@"; print -rl -- "" "<<"$^found">>"; builtin compadd "$@" }
  offer() { _main_complete; print; print FINI""SHED }
  zle -C offer complete-word offer; bindkey "^I" offer; print REA""DY'
zpty -r shell seen '*READY*'
zpty -w -n shell "$1"$'\t'
zpty -r shell seen '*FINISHED*'
print -r -- $seen
zpty -d shell
"""
BASH = """source "$FOLDER/ganglion"; COMP_LINE=$1 COMP_POINT=${#1}; _ganglion
printf '%s\\n' "${COMPREPLY[@]}" """
FISH = 'source "$FOLDER/ganglion.fish"; complete -C $argv[1]'


@pytest.fixture(scope="module")
def helps(prefix):
    """Each command line's own help."""
    found, waiting = {}, ["ganglion"]
    while waiting:
        line = waiting.pop()
        found[line] = run(prefix / "bin/ganglion", *line.split()[1:], "--help")
        below = found[line].partition("\nSubcommands:")[2]
        waiting += [f"{line} {name}" for name in re.findall(r"^  ([a-z-]+)", below, re.M)]
    assert "ganglion rules add" in found
    return found


def flags_in(text):
    return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", text, re.M))


@pytest.fixture(params=["bash", "zsh", "fish"])
def offers(request, prefix, small_model, tmp_path):
    folder, *command = {
        "bash": ("bash-completion/completions", "bash", "-c", BASH, "bash"),
        "zsh": ("zsh/site-functions", "zsh", "-fc", ZSH, "zsh"),
        "fish": ("fish/vendor_completions.d", "fish", "--no-config", "-c", FISH),
    }[request.param]
    (tmp_path / "models").mkdir()
    (tmp_path / "models/owner+tiny@q8_0.gguf").symlink_to(small_model)
    environment = os.environ | {
        "FOLDER": str(prefix / "share" / folder),
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "GANGLION_HOME": str(tmp_path),
        "HOME": str(tmp_path),
    }

    def complete(line):
        text = run(*command, line, env=environment, seconds=120)
        pattern = r"<<(.*?)>>" if request.param == "zsh" else r"(?m)^(\S+)"
        return set(re.findall(pattern, text))

    return complete


def test_a_shell_completes_commands_flags_and_values(offers, helps):
    assert offers("ganglion anal") == {"analyze"}
    assert offers("ganglion rules a") == {"add", "approve"}
    assert offers("ganglion rules add --") == flags_in(helps["ganglion rules add"])
    assert offers("ganglion run --json --mode ") == {"observe", "approve", "enforce"}
    assert "lo" in offers("ganglion run --interface l")
    assert offers("ganglion generate own") == {"owner/tiny:q8_0"}


def test_the_man_page_has_every_command_and_flag(prefix, helps):
    page = prefix / "share/man/man1/ganglion.1"
    complaints = call("mandoc", "-T", "lint", "-W", "warning", page).stdout.splitlines()
    assert [line for line in complaints if "missing date" not in line] == []
    text = re.sub(".\b", "", run("mandoc", "-T", "ascii", "-O", "width=200", page))
    parts = re.split(r"^   (ganglion(?: [a-z-]+)+).*\n", text, flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert set(sections) == set(helps) - {"ganglion"}
    for line, section in sections.items():
        assert flags_in(helps[line]) - {"--help"} <= set(re.findall(r"--[\w-]+", section)), line


def test_an_unknown_shell_is_refused(prefix):
    done = call(prefix / "bin/ganglion", "completion", "csh")
    assert done.returncode == 1 and "bash, zsh or fish" in done.stderr and not done.stdout
