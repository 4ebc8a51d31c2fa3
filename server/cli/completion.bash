# Completion for farstack. It reads the program's help, so it knows whatever that lists.
# shellcheck shell=bash

# _farstack_offer WORD COMPGEN-OPTIONS...
_farstack_offer() {
    mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1")
    [[ $2 == -W ]] || compopt -o filenames 2>/dev/null
}

# The name of the value that OPTION takes in HELP, such as DIR; nothing for a flag.
_farstack_value_of() {
    local pattern="  (-., )?$2(, --[a-z-]+)? ([^ ]+)"
    [[ $2 =~ ^-[a-z-]+$ && $1 =~ $pattern ]] && echo "${BASH_REMATCH[3]}"
}

# Whether the cursor is past the options. For `run`, they end at the program's name.
_farstack_past_options() {
    local i word
    for ((i = 2; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        [[ $word == -- ]] && return
        [[ ${COMP_WORDS[1]} != run || $word == [-=:]* || ${COMP_WORDS[i - 1]} == [=:] ]] ||
            _farstack_value_of "$1" "${COMP_WORDS[i - 1]}" >/dev/null || return 0
    done
    return 1
}

_farstack() {
    local program=${1/#\~\//$HOME/} word=$2 before=$3 help
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        help=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\).*/\1/p')
        _farstack_offer "$word" -W "$help --help --version"
        return 0
    fi
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -E '^  (-.,|   ) --')
    if _farstack_past_options "$help"; then
        _farstack_offer "$word" -f
        return 0
    fi
    # Bash makes three words of --option=value.
    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
    case $before:$(_farstack_value_of "$help" "$before"):$word in
    --arch:*)
        _farstack_offer "$word" -W "$("$program" --version | sed -n 's/^Processors://p')"
        ;;
    *:DIR:*) _farstack_offer "$word" -d ;;
    *::-*) _farstack_offer "$word" -W "$(cut -c7- <<<"$help" | cut -d' ' -f1)" ;;
    *:FILE:* | *:PATH:* | *:ENDPOINT:* | *::*) _farstack_offer "$word" -f ;;
    esac
    return 0
}

complete -F _farstack farstack
