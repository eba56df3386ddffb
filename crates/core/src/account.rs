//! The user's OpenAI account, within what the configuration allows.

use latigo_account::{Account, AccountError, Accounts, SignIn, SignInOptions};
use latigo_config::{Config, ConfigError, Keys, LoginMethod, Overrides};
use latigo_protocol::{self as wire, GetAccountResponse};

use crate::{Harness, providers};

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Account(#[from] AccountError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("`forced_login_method` in config.toml rules out this kind of login")]
    OtherMethodForced,
}

impl Harness {
    pub fn accounts(&self) -> Accounts {
        providers::accounts(self.host())
    }

    /// The account that a new thread would use. A key in the environment counts as one.
    pub fn read_account(&self) -> Result<GetAccountResponse, LoginError> {
        let keys = self.user_keys()?;
        let id = providers::choose(self.host(), &keys, keys.model.as_deref()).id;
        let provider = keys.provider(id, self.host())?;
        let requires_openai_auth = provider.takes_openai_key();
        let account = match requires_openai_auth {
            false => None,
            true if matches!(provider.api_key(id, self.host()), Ok(Some(_))) => Some(wire::Account::ApiKey),
            true => self.stored_account()?,
        };
        Ok(GetAccountResponse { account, requires_openai_auth })
    }

    pub fn stored_account(&self) -> Result<Option<wire::Account>, LoginError> {
        Ok(self.accounts().account()?.map(|account| match account {
            Account::ApiKey => wire::Account::ApiKey,
            Account::ChatGpt(identity) => wire::Account::Chatgpt {
                email: identity.email,
                plan_type: identity.plan.as_deref().unwrap_or_default().into(),
            },
        }))
    }

    pub async fn log_in_with_key(&self, key: &str) -> Result<(), LoginError> {
        allow(&self.user_keys()?, LoginMethod::Api)?;
        Ok(self.accounts().store_api_key(key).await?)
    }

    /// The issuer is OpenAI's unless `LATIGO_AUTH_ISSUER` names another. No config file can, so no project can.
    pub async fn begin_sign_in(&self, new_account: bool) -> Result<SignIn, LoginError> {
        let keys = self.user_keys()?;
        allow(&keys, LoginMethod::Chatgpt)?;
        if keys.forced_chatgpt_workspace_id.is_some() {
            let (setting, cure) = ("forced_chatgpt_workspace_id".into(), "remove it, or log in with an API key");
            return Err(ConfigError::Unenforceable { setting, cure }.into());
        }
        let issuer = self.host().variable("LATIGO_AUTH_ISSUER").map(Into::into);
        Ok(self.accounts().begin_sign_in(SignInOptions { issuer, new_account }).await?)
    }

    fn user_keys(&self) -> Result<Keys, ConfigError> {
        Ok(Config::inspect(self.host(), None, &Overrides::default())?.keys)
    }
}

fn allow(keys: &Keys, method: LoginMethod) -> Result<(), LoginError> {
    if keys.forced_login_method.is_none_or(|forced| forced == method) {
        Ok(())
    } else {
        Err(LoginError::OtherMethodForced)
    }
}
