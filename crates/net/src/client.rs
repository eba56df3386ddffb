//! The one way that an HTTP client is set up: rustls with ring, no redirects, and no proxy but the one that is given.

use std::{error::Error, sync::Arc};

use reqwest::{ClientBuilder, NoProxy, Url};
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use secrecy::{ExposeSecret, SecretString};

#[derive(Debug, Clone)]
pub struct Proxy {
    pub url: SecretString,
    /// Hosts that are reached without it, as in `NO_PROXY`.
    pub except: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the proxy's address is not valid: {0}")]
    Proxy(String),
    #[error("TLS cannot be set up: {0}")]
    Tls(#[from] rustls::Error),
    #[error("the file of authorities holds no certificate in PEM form")]
    NoAuthority,
}

/// A client for the service at `url`. One on this machine is reached without the proxy.
pub fn client_for(url: &Url, proxy: Option<&Proxy>) -> Result<ClientBuilder, SetupError> {
    client_speaking(&["h2", "http/1.1"], url, proxy)
}

/// As [`client_for`], for requests that upgrade their connection, which only HTTP/1.1 can do.
pub fn upgrading_client_for(url: &Url, proxy: Option<&Proxy>) -> Result<ClientBuilder, SetupError> {
    client_speaking(&["http/1.1"], url, proxy)
}

fn client_speaking(protocols: &[&str], url: &Url, proxy: Option<&Proxy>) -> Result<ClientBuilder, SetupError> {
    let proxy = proxy.filter(|_| !is_loopback(url));
    let mut tls = tls_config(url.scheme() == "https" || proxy.is_some())?;
    tls.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("latigo/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry credentials somewhere that the user did not name.
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy();
    let Some(Proxy { url, except }) = proxy else { return Ok(client) };
    let proxy = reqwest::Proxy::all(url.expose_secret());
    let proxy = proxy.map_err(|error| SetupError::Proxy(root_cause(&error.without_url())))?;
    Ok(client.proxy(proxy.no_proxy(except.as_deref().and_then(NoProxy::from_string))))
}

pub fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// Whether nobody on the way can read what is sent to `url`.
pub fn is_confidential(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Loading the system's certificates takes longer than a whole local turn, so it is done only when they are needed.
pub fn tls_config(with_certificates: bool) -> Result<ClientConfig, rustls::Error> {
    let builder = match with_certificates {
        true => tls_builder()?.with_platform_verifier()?,
        false => tls_builder()?.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}

/// For a service whose certificate comes from one of the authorities in `pem`, and from no other.
pub fn tls_config_trusting(pem: &[u8]) -> Result<ClientConfig, SetupError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
    if roots.is_empty() {
        return Err(SetupError::NoAuthority);
    }
    Ok(tls_builder()?.with_root_certificates(roots).with_no_client_auth())
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
fn tls_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
}
