//! Hashes and HMACs, from which rustls derives keys.

use aws_lc_rs::{digest, hmac};
use tokio_rustls::rustls::crypto::hash::{self, HashAlgorithm, Output};
use tokio_rustls::rustls::crypto::hmac::{Hmac, Key, Tag};

pub(super) static SHA256: Digest =
    Digest { name: HashAlgorithm::SHA256, hash: &digest::SHA256, hmac: &hmac::HMAC_SHA256 };
pub(super) static SHA384: Digest =
    Digest { name: HashAlgorithm::SHA384, hash: &digest::SHA384, hmac: &hmac::HMAC_SHA384 };

pub(super) struct Digest {
    name: HashAlgorithm,
    hash: &'static digest::Algorithm,
    hmac: &'static hmac::Algorithm,
}

impl hash::Hash for Digest {
    fn start(&self) -> Box<dyn hash::Context> {
        Box::new(Transcript(digest::Context::new(self.hash)))
    }

    fn hash(&self, data: &[u8]) -> Output {
        Output::new(digest::digest(self.hash, data).as_ref())
    }

    fn output_len(&self) -> usize {
        self.hash.output_len()
    }

    fn algorithm(&self) -> HashAlgorithm {
        self.name
    }
}

#[derive(Clone)]
struct Transcript(digest::Context);

impl hash::Context for Transcript {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn fork(&self) -> Box<dyn hash::Context> {
        Box::new(self.clone())
    }

    fn fork_finish(&self) -> Output {
        self.fork().finish()
    }

    fn finish(self: Box<Self>) -> Output {
        Output::new(self.0.finish().as_ref())
    }
}

impl Hmac for Digest {
    fn with_key(&self, key: &[u8]) -> Box<dyn Key> {
        Box::new(HmacKey(hmac::Key::new(*self.hmac, key)))
    }

    fn hash_output_len(&self) -> usize {
        self.hash.output_len()
    }
}

struct HmacKey(hmac::Key);

impl Key for HmacKey {
    fn sign_concat(&self, first: &[u8], middle: &[&[u8]], last: &[u8]) -> Tag {
        let mut context = hmac::Context::with_key(&self.0);
        [&[first], middle, &[last]].into_iter().flatten().for_each(|part| context.update(part));
        Tag::new(context.sign().as_ref())
    }

    fn tag_len(&self) -> usize {
        self.0.algorithm().digest_algorithm().output_len()
    }
}
