# shellcheck shell=bash
# Completion for bash. It reads the program's own help, so it knows every command and flag.

_allocsim() {
    local program=$1 word=$2 previous=$3 choices=

    if [ "$COMP_CWORD" -eq 1 ]; then
        choices="$("$program" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p') --help --version"
    elif [[ $word == -* ]]; then
        choices="$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\) .*/\2/p') --help"
    else
        case $previous in
        --device) choices='sim cuda vulkan' ;;
        --engine) choices='libfuzzer afl' ;;
        --lookahead) choices='none auto infinite' ;;
        generate) choices='random training kv-cache comb' ;;
        -p | --policy | policies)
            choices=$("$program" policies --json | sed 's/^{"name":"\([^"]*\)".*/\1/')
            ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _allocsim allocsim
