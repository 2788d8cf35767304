//! The flags that let browsers in.

use std::net::SocketAddr;
use std::path::PathBuf;

use pulse_client::Endpoint;
use pulse_server::realm::RealmBuilder;
use pulse_server::webtransport::{Certificate, WebTransport};
use pulse_server::{Config, Server};

use crate::address;
use crate::failure::{Failure, Outcome};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Browsers")]
pub(super) struct Browsers {
    /// Also serve WebTransport on this UDP address, such as 7743
    #[arg(long, value_name = "ADDR", value_parser = address::listen)]
    webtransport: Option<SocketAddr>,
    /// Its certificate chain in PEM, read again whenever it changes [default: a self-signed one,
    /// whose hash the realm publishes]
    #[arg(long, value_name = "FILE", requires_all = ["webtransport", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// That certificate's key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The URL that the realm names for WebTransport, such as https://relay.example:7743/
    #[arg(long, value_name = "URL", requires_all = ["webtransport", "http"], value_parser = url)]
    public_webtransport: Option<Endpoint>,
}

/// Where browsers reach a running relay.
pub(super) struct Entrance {
    address: SocketAddr,
    certificate: Certificate,
    public_url: Option<Endpoint>,
}

impl Browsers {
    /// Starts a relay on `address`, with WebTransport if that was asked for.
    pub(super) fn bind(
        self,
        address: SocketAddr,
        config: Config,
    ) -> Outcome<(Server, Option<Entrance>)> {
        let failure = |at| move |error| Failure::job(format!("cannot listen on UDP {at}: {error}"));
        let Some(quic_address) = self.webtransport else {
            return Ok((Server::bind(address, config).map_err(failure(address))?, None));
        };
        let certificate = match self.tls_cert.zip(self.tls_key) {
            Some((chain, key)) => Certificate::from_files(chain, key).map_err(Failure::input)?,
            None => Certificate::self_signed().map_err(Failure::job)?,
        };
        let quic =
            WebTransport::bind(quic_address, certificate.clone()).map_err(failure(quic_address))?;
        let entrance = Entrance {
            address: quic.local_addr(),
            certificate,
            public_url: self.public_webtransport,
        };
        let server = Server::bind_with_webtransport(address, config, quic);
        Ok((server.map_err(failure(address))?, Some(entrance)))
    }
}

impl Entrance {
    /// Has the realm name it.
    pub(super) fn publish(&self, realm: RealmBuilder) -> RealmBuilder {
        let certificate = self.certificate.clone();
        let realm = realm.webtransport(self.address, move || certificate.hashes());
        self.public_url.iter().cloned().fold(realm, RealmBuilder::public_webtransport)
    }

    /// The line that announces it, as JSON and as text.
    pub(super) fn announcement(&self) -> (serde_json::Value, String) {
        let url = format!("https://{}/", self.address);
        let hashes = self.certificate.hashes();
        let pins: String =
            hashes.iter().map(|hash| format!(", certificate SHA-256 {hash}")).collect();
        let text = format!("WebTransport on {url}{pins}");
        (serde_json::json!({ "webtransport": url, "certificate_hashes": hashes }), text)
    }
}

fn url(text: &str) -> Result<Endpoint, String> {
    let endpoint = text.parse::<Endpoint>().map_err(|error| error.to_string())?;
    Ok(endpoint.to_webtransport())
}
