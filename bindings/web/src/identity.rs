//! Identities made with the browser's randomness.

use js_sys::Uint8Array;
use pulse_core::identity::Identity;
use wasm_bindgen::prelude::wasm_bindgen;

use crate::clock;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = crypto, js_name = getRandomValues)]
    fn fill_randomly(bytes: &Uint8Array);
}

/// A new throwaway wallet.
pub fn guest() -> Identity {
    Identity::guest(random(), clock::unix_time())
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    // Not a view of our memory, which the browser refuses to fill if threads share it.
    let (array, mut bytes) = (Uint8Array::new_with_length(N as u32), [0; N]);
    fill_randomly(&array);
    array.copy_to(&mut bytes);
    bytes
}
