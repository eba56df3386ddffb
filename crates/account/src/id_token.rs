//! Verifying an OpenID Connect ID token. RS256 is the only algorithm, whatever the token says.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AccountError, unix_seconds};

const CLOCK_SKEW_SECONDS: u64 = 60;

/// What a verified ID token says of the user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub email: Option<String>,
    /// Such as `plus` or `pro`.
    pub plan: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct KeySet {
    keys: Vec<Key>,
}

/// Keys that are not RSA have no `n` and `e`.
#[derive(Deserialize)]
struct Key {
    kid: Option<String>,
    n: Option<String>,
    e: Option<String>,
}

pub(crate) struct Expected<'a> {
    pub(crate) issuer: &'a str,
    pub(crate) client_id: &'a str,
    pub(crate) nonce: &'a str,
}

pub(crate) fn verify(token: &str, keys: &KeySet, expected: &Expected) -> Result<Identity, AccountError> {
    let require = |holds: bool, problem| if holds { Ok(()) } else { Err(AccountError::BadIdToken(problem)) };
    let Jwt { header, claims, signed, signature } =
        Jwt::parse(token).ok_or(AccountError::BadIdToken("it is no JWT"))?;
    let mut named =
        keys.keys.iter().filter(|key| header["kid"].is_null() || header["kid"].as_str() == key.kid.as_deref());
    require(header["alg"] == "RS256", "it is not signed with RS256")?;
    require(named.any(|key| key.has_signed(signed, &signature)), "its signature is not the issuer's")?;
    require(claims["iss"] == expected.issuer, "it names another issuer")?;

    let audience = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    let is_ours = |party: &Value| party == expected.client_id;
    require(audience.iter().any(is_ours) && claims.get("azp").is_none_or(is_ours), "it is meant for another client")?;
    let is_current = claims["exp"].as_f64().is_some_and(|end| end > unix_seconds() as f64 - CLOCK_SKEW_SECONDS as f64);
    require(is_current, "it has expired; check this machine's clock")?;
    require(claims["nonce"] == expected.nonce, "it belongs to another sign-in")?;

    let text = |claim: &Value| claim.as_str().map(String::from);
    Ok(Identity {
        email: text(&claims["email"]),
        plan: text(&claims["https://api.openai.com/auth"]["chatgpt_plan_type"]),
    })
}

struct Jwt<'a> {
    header: Value,
    claims: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let json = |part| serde_json::from_slice(&decode(part)?).ok();
        Some(Self { header: json(header)?, claims: json(claims)?, signed, signature: decode(signature)? })
    }
}

impl Key {
    fn has_signed(&self, message: &str, signature: &[u8]) -> bool {
        let components = self.n.as_deref().and_then(decode).zip(self.e.as_deref().and_then(decode));
        components.is_some_and(|(n, e)| {
            RsaPublicKeyComponents { n, e }.verify(&RSA_PKCS1_2048_8192_SHA256, message.as_bytes(), signature).is_ok()
        })
    }
}

fn decode(part: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(part).ok()
}
