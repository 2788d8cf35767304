//! Each target passes its first inputs, and those that were kept from fuzzing.

use std::path::Path;
use std::process::Command;

fn replay(target: &str, program: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("kept").join(target);
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let output = Command::new(program).args(&files).output().unwrap();
    let [checked, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{}\n{errors}", checked.lines().last().unwrap_or("a seed"));
    assert_eq!(checked.lines().count(), files.len());
}

macro_rules! targets {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            replay(stringify!($name), env!(concat!("CARGO_BIN_EXE_", stringify!($name))));
        }
    )*};
}

targets!(
    auth,
    cluster,
    crdt,
    enet_client,
    enet_host,
    livekit_signalling,
    lockstep_files,
    lockstep_import,
    lockstep_tracker,
    lockstep_wire,
    pulse_client,
    pulse_relay,
    realm,
    rfc4,
    rooms,
    text,
    voice,
    webtransport_framing
);
