//! An OAuth issuer on loopback that follows the rules of "Sign in with ChatGPT", and a browser to go with it.

use std::{
    collections::BTreeMap,
    io::{self, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use parking_lot::{Mutex, MutexGuard};
use ring::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair, RsaPublicKeyComponents},
};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::{extended, model::read_request};

/// Made for these tests. It protects nothing.
const KEY: &[u8] = include_bytes!("issuer_test_key.der");

type Fields = BTreeMap<String, String>;

pub struct Issuer {
    pub url: String,
    state: Arc<Mutex<IssuerState>>,
}

/// The access and refresh tokens of the nth grant are `access-SECRET-n` and `refresh-SECRET-n`.
#[derive(Default)]
pub struct IssuerState {
    /// Members to put over those of each token reply, each ID token's claims, and its header.
    pub reply: Value,
    pub claims: Value,
    pub header: Value,
    pub signs_wrongly: bool,
    /// Given in place of any reply.
    pub failure: Option<(u16, Value)>,
    /// How long a reply takes to arrive, once it is decided.
    pub delay: Duration,
    /// The query of each visit to the authorization page.
    pub visits: Vec<Fields>,
    pub grants: usize,
    pub revoked: Vec<String>,
    client_id: String,
}

impl Issuer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let issuer = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (url, state) = (issuer.url.clone(), Arc::downgrade(&issuer.state));
        thread::spawn(move || {
            while let (Ok((stream, _)), Some(state)) = (listener.accept(), state.upgrade()) {
                let url = url.clone();
                thread::spawn(move || serve(stream, &url, &state));
            }
        });
        issuer
    }

    pub fn state(&self) -> MutexGuard<'_, IssuerState> {
        self.state.lock()
    }

    /// The user consents on the page at `url`. Returns the address that the browser is sent to.
    pub fn consent(&self, url: &str) -> String {
        let query = fields(url.strip_prefix(&format!("{}/api/accounts/authorize?", self.url)).unwrap());
        let mut back =
            Url::parse_with_params(&query["redirect_uri"], [("code", "c"), ("state", &query["state"])]).unwrap();
        let mut state = self.state();
        if query["client_id"] == "dynamic_agent_client" {
            state.client_id = format!("oaiapp_{}", state.visits.len());
            back.query_pairs_mut().append_pair("client_id", &state.client_id);
        }
        state.visits.push(query);
        back.into()
    }
}

/// The whole HTTP response that a browser gets from a loopback address.
pub fn browse(address: &str) -> io::Result<String> {
    let (host, path) = address.strip_prefix("http://").and_then(|rest| rest.split_once('/')).unwrap();
    let (mut stream, mut page) = (TcpStream::connect(host)?, String::new());
    stream.write_all(format!("GET /{path} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut page)?;
    Ok(page)
}

fn serve(mut stream: TcpStream, url: &str, state: &Mutex<IssuerState>) -> io::Result<()> {
    let (_, request) = read_request(&mut BufReader::new(&stream))?;
    let mut state = state.lock();
    let (status, body) =
        state.failure.clone().unwrap_or_else(|| state.answer(url, &request.path, &fields(&request.text)));
    let (delay, body) = (state.delay, body.to_string());
    drop(state);
    thread::sleep(delay);
    write!(stream, "HTTP/1.1 {status} Mock\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

impl IssuerState {
    fn answer(&mut self, url: &str, path: &str, form: &Fields) -> (u16, Value) {
        match path {
            "/.well-known/openid-configuration" => (200, json!({ "revocation_endpoint": format!("{url}/discovered") })),
            "/.well-known/jwks.json" => {
                let RsaPublicKeyComponents::<Vec<u8>> { n, e } = key().public().into();
                let ours = json!({ "kty": "RSA", "kid": "k", "n": BASE64.encode(n), "e": BASE64.encode(e) });
                (200, json!({ "keys": [{ "kty": "EC", "kid": "other" }, ours] }))
            }
            "/discovered" if form["client_id"] == self.client_id && form["token_type_hint"] == "refresh_token" => {
                self.revoked.push(form["token"].clone());
                (200, json!({}))
            }
            "/api/accounts/oauth/token" => match self.grant(url, form) {
                Ok(tokens) => (200, tokens),
                Err(code) => (400, json!({ "error": code, "error_description": format!("{form:?}") })),
            },
            _ => (404, json!({})),
        }
    }

    fn grant(&mut self, url: &str, form: &Fields) -> Result<Value, &'static str> {
        let visit = self.visits.last().ok_or("invalid_request")?;
        if form["client_id"] != self.client_id || form["resource"] != visit["resource"] || form.contains_key("scope") {
            return Err("invalid_request");
        }
        if form["grant_type"] == "refresh_token" {
            if form["refresh_token"] != format!("refresh-SECRET-{}", self.grants) {
                return Err("refresh_token_reused");
            }
        } else if BASE64.encode(digest(&SHA256, form["code_verifier"].as_bytes())) != visit["code_challenge"]
            || form["redirect_uri"] != visit["redirect_uri"]
        {
            return Err("invalid_grant");
        }
        self.grants += 1;
        let claims = json!({
            "iss": url,
            "aud": [self.client_id],
            "exp": SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 3600,
            "nonce": visit["nonce"],
            "email": "ada@example.com",
            "https://api.openai.com/auth": { "chatgpt_plan_type": "plus" },
        });
        let tokens = json!({
            "access_token": format!("access-SECRET-{}", self.grants),
            "refresh_token": format!("refresh-SECRET-{}", self.grants),
            "id_token": self.sign(extended(claims, self.claims.clone())),
            "expires_in": 3600,
            "scope": visit["scope"],
        });
        Ok(extended(tokens, self.reply.clone()))
    }

    fn sign(&self, claims: Value) -> String {
        let header = extended(json!({ "alg": "RS256", "kid": "k" }), self.header.clone());
        let message = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
        let (signed, mut signature) = (if self.signs_wrongly { "something else" } else { &message }, [0; 256]);
        key().sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
        format!("{message}.{}", BASE64.encode(signature))
    }
}

fn key() -> RsaKeyPair {
    RsaKeyPair::from_pkcs8(KEY).unwrap()
}

pub(crate) fn fields(encoded: &str) -> Fields {
    form_urlencoded::parse(encoded.as_bytes()).into_owned().collect()
}
