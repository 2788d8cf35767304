//! Sealing and opening records: RFC 8446 section 5.2 for TLS 1.3, RFCs 5288 and 7905 for TLS 1.2.

use aws_lc_rs::aead::{self, Aad, LessSafeKey, UnboundKey};
use tokio_rustls::rustls::crypto::cipher::{
    AeadKey, InboundOpaqueMessage, InboundPlainMessage, Iv, KeyBlockShape, MessageDecrypter,
    MessageEncrypter, NONCE_LEN, Nonce, OutboundOpaqueMessage, OutboundPlainMessage,
    PrefixedPayload, Tls12AeadAlgorithm, Tls13AeadAlgorithm, UnsupportedOperationError,
    make_tls12_aad, make_tls13_aad,
};
use tokio_rustls::rustls::{ConnectionTrafficSecrets, ContentType, Error, ProtocolVersion};

pub(super) static AES_128_GCM: Cipher = Cipher { aead: &aead::AES_128_GCM, explicit_nonce_len: 8 };
pub(super) static AES_256_GCM: Cipher = Cipher { aead: &aead::AES_256_GCM, explicit_nonce_len: 8 };
pub(super) static CHACHA20_POLY1305: Cipher =
    Cipher { aead: &aead::CHACHA20_POLY1305, explicit_nonce_len: 0 };

const TAG_LEN: usize = 16;
const MAX_PLAINTEXT: usize = 1 << 14;

pub(super) struct Cipher {
    aead: &'static aead::Algorithm,
    /// How much of the nonce's end travels in front of each TLS 1.2 record.
    explicit_nonce_len: usize,
}

/// The key of one direction of a connection.
struct RecordKey {
    key: LessSafeKey,
    iv: Iv,
}

impl RecordKey {
    fn new(cipher: &Cipher, key: &AeadKey, iv: Iv) -> Self {
        let key = UnboundKey::new(cipher.aead, key.as_ref()).expect("rustls asked for the length");
        Self { key: LessSafeKey::new(key), iv }
    }

    /// Encrypts `payload` from `start` on, and appends the tag.
    fn seal(
        &self,
        nonce: Nonce,
        aad: &[u8],
        payload: &mut PrefixedPayload,
        start: usize,
    ) -> Result<(), Error> {
        // The nonce comes from the sequence number, which rustls never repeats under one key.
        let nonce = aead::Nonce::assume_unique_for_key(nonce.0);
        let text = &mut payload.as_mut()[start..];
        let tag = self.key.seal_in_place_separate_tag(nonce, Aad::from(aad), text);
        payload.extend_from_slice(tag.map_err(|_| Error::EncryptError)?.as_ref());
        Ok(())
    }

    /// Checks and decrypts in place, and returns the length of the plain text.
    fn open(&self, nonce: Nonce, aad: &[u8], sealed: &mut [u8]) -> Result<usize, Error> {
        let nonce = aead::Nonce::assume_unique_for_key(nonce.0);
        let plain = self.key.open_in_place(nonce, Aad::from(aad), sealed);
        plain.map(|plain| plain.len()).map_err(|_| Error::DecryptError)
    }
}

struct Tls13(RecordKey);

impl Tls13AeadAlgorithm for Cipher {
    fn encrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageEncrypter> {
        Box::new(Tls13(RecordKey::new(self, &key, iv)))
    }

    fn decrypter(&self, key: AeadKey, iv: Iv) -> Box<dyn MessageDecrypter> {
        Box::new(Tls13(RecordKey::new(self, &key, iv)))
    }

    fn key_len(&self) -> usize {
        self.aead.key_len()
    }

    fn extract_keys(
        &self,
        _: AeadKey,
        _: Iv,
    ) -> Result<ConnectionTrafficSecrets, UnsupportedOperationError> {
        Err(UnsupportedOperationError)
    }
}

impl MessageEncrypter for Tls13 {
    fn encrypt(
        &mut self,
        record: OutboundPlainMessage<'_>,
        sequence: u64,
    ) -> Result<OutboundOpaqueMessage, Error> {
        let length = self.encrypted_payload_len(record.payload.len());
        let mut payload = PrefixedPayload::with_capacity(length);
        payload.extend_from_chunks(&record.payload);
        payload.extend_from_slice(&[record.typ.into()]);
        self.0.seal(Nonce::new(&self.0.iv, sequence), &make_tls13_aad(length), &mut payload, 0)?;
        // Outwardly, every TLS 1.3 record is application data of TLS 1.2.
        Ok(OutboundOpaqueMessage::new(
            ContentType::ApplicationData,
            ProtocolVersion::TLSv1_2,
            payload,
        ))
    }

    fn encrypted_payload_len(&self, length: usize) -> usize {
        length + 1 + TAG_LEN
    }
}

impl MessageDecrypter for Tls13 {
    fn decrypt<'a>(
        &mut self,
        mut record: InboundOpaqueMessage<'a>,
        sequence: u64,
    ) -> Result<InboundPlainMessage<'a>, Error> {
        let aad = make_tls13_aad(record.payload.len());
        let length = self.0.open(Nonce::new(&self.0.iv, sequence), &aad, &mut record.payload)?;
        record.payload.truncate(length);
        record.into_tls13_unpadded_message()
    }
}

struct Tls12 {
    key: RecordKey,
    explicit_nonce_len: usize,
}

impl Tls12 {
    fn new(cipher: &Cipher, key: &AeadKey, fixed_iv: &[u8], rest_of_iv: &[u8]) -> Self {
        let mut iv = [0; NONCE_LEN];
        iv.iter_mut().zip(fixed_iv.iter().chain(rest_of_iv)).for_each(|(to, from)| *to = *from);
        Self {
            key: RecordKey::new(cipher, key, iv.into()),
            explicit_nonce_len: cipher.explicit_nonce_len,
        }
    }
}

impl Tls12AeadAlgorithm for Cipher {
    fn encrypter(&self, key: AeadKey, iv: &[u8], explicit: &[u8]) -> Box<dyn MessageEncrypter> {
        Box::new(Tls12::new(self, &key, iv, explicit))
    }

    fn decrypter(&self, key: AeadKey, iv: &[u8]) -> Box<dyn MessageDecrypter> {
        Box::new(Tls12::new(self, &key, iv, &[]))
    }

    fn key_block_shape(&self) -> KeyBlockShape {
        KeyBlockShape {
            enc_key_len: self.aead.key_len(),
            fixed_iv_len: NONCE_LEN - self.explicit_nonce_len,
            explicit_nonce_len: self.explicit_nonce_len,
        }
    }

    fn extract_keys(
        &self,
        _: AeadKey,
        _: &[u8],
        _: &[u8],
    ) -> Result<ConnectionTrafficSecrets, UnsupportedOperationError> {
        Err(UnsupportedOperationError)
    }
}

impl MessageEncrypter for Tls12 {
    fn encrypt(
        &mut self,
        record: OutboundPlainMessage<'_>,
        sequence: u64,
    ) -> Result<OutboundOpaqueMessage, Error> {
        let (nonce, length) = (Nonce::new(&self.key.iv, sequence), record.payload.len());
        let mut payload = PrefixedPayload::with_capacity(self.encrypted_payload_len(length));
        payload.extend_from_slice(&nonce.0[NONCE_LEN - self.explicit_nonce_len..]);
        payload.extend_from_chunks(&record.payload);
        let aad = make_tls12_aad(sequence, record.typ, record.version, length);
        self.key.seal(nonce, &aad, &mut payload, self.explicit_nonce_len)?;
        Ok(OutboundOpaqueMessage::new(record.typ, record.version, payload))
    }

    fn encrypted_payload_len(&self, length: usize) -> usize {
        self.explicit_nonce_len + length + TAG_LEN
    }
}

impl MessageDecrypter for Tls12 {
    fn decrypt<'a>(
        &mut self,
        mut record: InboundOpaqueMessage<'a>,
        sequence: u64,
    ) -> Result<InboundPlainMessage<'a>, Error> {
        let start = self.explicit_nonce_len;
        let length =
            record.payload.len().checked_sub(start + TAG_LEN).ok_or(Error::DecryptError)?;
        let aad = make_tls12_aad(sequence, record.typ, record.version, length);
        let (explicit, sealed) = record.payload.split_at_mut(start);
        let mut nonce = Nonce::new(&self.key.iv, sequence);
        nonce.0[NONCE_LEN - start..].copy_from_slice(explicit);
        if self.key.open(nonce, &aad, sealed)? > MAX_PLAINTEXT {
            return Err(Error::PeerSentOversizedRecord);
        }
        Ok(record.into_plain_message_range(start..start + length))
    }
}
