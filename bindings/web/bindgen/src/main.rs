//! `pulse-web-bindgen WASM FOLDER` writes the JavaScript that loads a wasm file.
//!
//! The generator must be of exactly the version that the wasm was built with. Here one lock file
//! decides both, and the build takes a fraction of the time of `wasm-bindgen-cli`.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [wasm, folder] = arguments.as_slice() else {
        return Err("usage: pulse-web-bindgen WASM FOLDER".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(wasm).web(true)?.typescript(true).omit_default_module_path(false);
    Ok(bindgen.generate(folder)?)
}
