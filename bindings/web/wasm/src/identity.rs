//! Identities, and signing by a wallet that answers later.

use pulse_web::pulse_core::identity::{self, AuthChain, PrivateKey, SignError};
use wasm_bindgen::prelude::*;

use crate::{Core, Outcome};

#[wasm_bindgen]
#[derive(Debug)]
pub struct Identity(identity::Identity);

#[wasm_bindgen]
impl Identity {
    pub fn guest() -> Identity {
        Self(pulse_web::identity::guest())
    }

    pub fn from_json(json: &str) -> Outcome<Identity> {
        Ok(Self(identity::Identity::from_json(json)?))
    }

    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    pub fn address(&self) -> String {
        self.0.address().to_string()
    }

    pub fn expires(&self) -> f64 {
        self.0.expires().as_millis() as f64
    }

    pub fn is_guest(&self) -> bool {
        self.0.is_guest()
    }

    pub fn sign(&self, payload: &str) -> String {
        self.0.sign(payload).to_json()
    }
}

#[wasm_bindgen]
pub fn address_of_key(hex: &str) -> Option<String> {
    PrivateKey::from_hex(hex).map(|key| key.address().to_string())
}

#[wasm_bindgen]
#[derive(Debug)]
pub struct SignRequest(identity::SignRequest);

#[wasm_bindgen]
impl SignRequest {
    pub fn payload(&self) -> String {
        self.0.payload().to_owned()
    }
}

#[wasm_bindgen]
impl Core {
    pub fn sign_in(&self, identity: &Identity) {
        self.with(|client, now| client.sign_in(now, identity.0.clone()));
    }

    pub fn sign_in_external(&self, address: &str) -> Outcome {
        let address = address.parse()?;
        self.with(|client, now| client.sign_in_external(now, address));
        Ok(())
    }

    pub fn sign_out(&self) {
        self.with(|client, now| client.sign_out(now));
    }

    pub fn poll_sign_request(&self) -> Option<SignRequest> {
        self.client.lock().poll_sign_request().map(SignRequest)
    }

    /// `answer` is a chain's JSON if `is_signed`, or else why there is none.
    pub fn handle_signature(&self, request: SignRequest, is_signed: bool, answer: &str) {
        let chain = match is_signed {
            true => AuthChain::from_json(answer).map_err(|error| SignError::new(error.to_string())),
            false => Err(SignError::new(answer)),
        };
        self.with(|client, now| client.handle_signature(now, request.0.ticket(), chain));
    }
}
