#!/bin/sh
# Makes rustdoc describe a crate as JSON. The variable that allows this is set here, and not for
# Cargo, because some dependencies would be built again if their build scripts saw it.
case " $* " in
*" --crate-name "*) set -- "$@" -Zunstable-options --output-format=json --document-hidden-items \
    --document-private-items ;;
esac
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
