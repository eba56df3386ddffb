//! Signing in and refreshing, against a mock issuer.

use std::time::Duration;

use latigo_account::{Account, AccountError, Accounts, Credential, SignIn, SignInOptions};
use latigo_testkit::{Issuer, IssuerState, json};
use secrecy::ExposeSecret;
use tempfile::TempDir;

struct Fixture {
    issuer: Issuer,
    accounts: Accounts,
    folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { issuer: Issuer::start(), accounts: Accounts::at(folder.path().join("state")), folder }
    }

    /// Signed in, with an access token that lasts for `seconds`. Later ones last an hour.
    async fn signed_in_for(seconds: u64) -> Self {
        let fixture = Self::new();
        fixture.issuer.state().reply = json!({ "expires_in": seconds });
        fixture.sign_in(false).await.unwrap();
        fixture.issuer.state().reply = json!({});
        fixture
    }

    async fn begin(&self, new_account: bool) -> SignIn {
        self.accounts.begin_sign_in(SignInOptions { issuer: Some(self.issuer.url.clone()), new_account }).await.unwrap()
    }

    async fn sign_in(&self, new_account: bool) -> Result<(), AccountError> {
        let sign_in = self.begin(new_account).await;
        sign_in.finish_with(&self.issuer.consent(&sign_in.url())).await.map(drop)
    }

    async fn token(&self) -> Result<String, AccountError> {
        let Some(Credential::ChatGpt(token)) = self.accounts.credential().await? else { panic!("not signed in") };
        Ok(token.expose_secret().into())
    }
}

#[tokio::test]
async fn nothing_is_written_until_there_is_a_login() {
    let Fixture { accounts, folder, .. } = Fixture::new();
    assert!(accounts.credential().await.unwrap().is_none());
    accounts.log_out().await.unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_first_sign_in_registers_latigo_and_later_ones_reuse_the_registration() {
    let fixture = Fixture::signed_in_for(3600).await;
    assert_eq!(fixture.token().await.unwrap(), "access-SECRET-1");
    fixture.accounts.log_out().await.unwrap();
    fixture.sign_in(false).await.unwrap();
    fixture.sign_in(true).await.unwrap();

    let visits = fixture.issuer.state().visits.clone();
    let of = |name: &str| visits.iter().map(|visit| visit.get(name).map_or("", String::as_str)).collect::<Vec<_>>();
    assert_eq!(of("client_id"), ["dynamic_agent_client", "oaiapp_0", "dynamic_agent_client"]);
    assert_eq!(of("agent_name_hint"), ["Latigo", "", "Latigo"]);
    assert_eq!(of("ext_agent_host_id"), [of("ext_agent_host_id")[0]; 3]);
    assert_eq!(of("scope")[0], "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct");
    assert!(
        of("ext_agent_host_id")[0].starts_with("urn:uuid:") && of("redirect_uri")[0].starts_with("http://127.0.0.1:")
    );
    assert!(["state", "nonce", "code_challenge"].iter().all(|name| of(name)[0] != of(name)[1]));
}

#[tokio::test]
async fn a_reply_that_does_not_check_out_leaves_the_old_login_in_place() {
    type Fault = fn(&mut IssuerState);
    let faults: [(Fault, &str); 10] = [
        (|issuer| issuer.signs_wrongly = true, "signature"),
        (|issuer| issuer.header = json!({ "alg": "none" }), "RS256"),
        (|issuer| issuer.header = json!({ "kid": "other" }), "signature"),
        (|issuer| issuer.claims = json!({ "iss": "https://example.com" }), "another issuer"),
        (|issuer| issuer.claims = json!({ "aud": "someone" }), "another client"),
        (|issuer| issuer.claims = json!({ "exp": 1000 }), "expired"),
        (|issuer| issuer.claims = json!({ "nonce": null }), "another sign-in"),
        (|issuer| issuer.reply = json!({ "scope": "openid" }), "Plus or Pro"),
        (|issuer| issuer.reply = json!({ "id_token": null }), "no ID token"),
        (|issuer| issuer.reply = json!({ "expires_in": "access-SECRET" }), "no tokens"),
    ];
    for (fault, cause) in faults {
        let fixture = Fixture::new();
        fixture.accounts.store_api_key("sk-old").await.unwrap();
        fault(&mut fixture.issuer.state());
        let error = fixture.sign_in(false).await.unwrap_err();
        assert!(error.to_string().contains(cause) && !format!("{error:?}").contains("SECRET"), "{error}");
        assert_eq!(fixture.accounts.account().unwrap(), Some(Account::ApiKey));
    }
}

#[tokio::test]
async fn a_return_for_another_client_is_refused() {
    let fixture = Fixture::signed_in_for(3600).await;
    let sign_in = fixture.begin(false).await;
    let address = fixture.issuer.consent(&sign_in.url()) + "&client_id=oaiapp_other";
    assert!(matches!(sign_in.finish_with(&address).await, Err(AccountError::OtherClient)));
}

#[tokio::test]
async fn tokens_never_go_over_plain_http_to_another_machine() {
    let options = SignInOptions { issuer: Some("http://issuer.invalid".into()), new_account: false };
    assert!(matches!(Fixture::new().accounts.begin_sign_in(options).await, Err(AccountError::BadIssuer)));
}

#[tokio::test]
async fn a_token_near_its_end_is_refreshed_once_for_all_callers() {
    let fixture = Fixture::signed_in_for(100).await;
    let (one, other) = tokio::join!(fixture.token(), fixture.token());
    assert_eq!([one.unwrap(), other.unwrap(), fixture.token().await.unwrap()], ["access-SECRET-2"; 3]);
}

#[tokio::test]
async fn no_refresh_comes_before_the_time_that_the_issuer_names() {
    let fixture = Fixture::new();
    fixture.issuer.state().reply = json!({ "expires_in": 200, "earliest_refresh_at": u32::MAX });
    fixture.sign_in(false).await.unwrap();
    assert_eq!(fixture.token().await.unwrap(), "access-SECRET-1");
}

#[tokio::test]
async fn a_refresh_is_stored_although_its_caller_gave_up() {
    let fixture = Fixture::signed_in_for(0).await;
    fixture.issuer.state().delay = Duration::from_millis(300);
    let granted = async {
        while fixture.issuer.state().grants < 2 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::select! { _ = fixture.token() => {}, () = granted => {} }
    assert_eq!(fixture.token().await.unwrap(), "access-SECRET-2");
}

#[tokio::test]
async fn an_outage_of_the_issuer_costs_no_credentials() {
    let (still_good, expired) = (Fixture::signed_in_for(100).await, Fixture::signed_in_for(0).await);
    for fixture in [&still_good, &expired] {
        fixture.issuer.state().failure = Some((503, json!({ "error": "invalid_grant" })));
    }
    assert_eq!(still_good.token().await.unwrap(), "access-SECRET-1");
    assert!(expired.token().await.unwrap_err().is_transient());
    expired.issuer.state().failure = None;
    assert_eq!(expired.token().await.unwrap(), "access-SECRET-2");
}

#[tokio::test]
async fn a_dead_refresh_token_asks_for_a_new_login() {
    let fixture = Fixture::signed_in_for(0).await;
    fixture.issuer.state().failure = Some((401, json!({ "error": { "code": "refresh_token_expired" } })));
    assert!(fixture.token().await.unwrap_err().to_string().contains("run `latigo login`"));
    assert_eq!(fixture.accounts.account().unwrap(), None);
}
