//! Counting each request against the turn's budget and the thread's goal.

use std::time::Duration;

use latigo_model::ModelError;
use latigo_protocol::{Price, TokenUsage};
use latigo_store::Record;

use super::Agent;
use crate::{Error, error::Stop};

impl Agent {
    /// Fails if the model may not be asked again.
    pub(super) async fn take_step(&self) -> Result<(), Stop> {
        self.thread().check_budget()?;
        if self.meter.limits_cost() && self.price().is_none() {
            let model = self.recorder.unless_interrupted(self.model()).await??;
            self.recorder.unless_interrupted(self.setup.connection.service.ask_for_price(model)).await?;
            self.price().ok_or_else(|| Error::NoPrice(model.into()))?;
        }
        Ok(self.meter.take_step()?)
    }

    /// Saves `records` and what a response cost, and tells the client the cost.
    pub(super) async fn save_with_usage(
        &self,
        mut records: Vec<Record>,
        usage: Option<TokenUsage>,
    ) -> Result<(), Stop> {
        let Some(last) = usage.map(|usage| self.priced(usage)) else {
            self.recorder.save(records).await?;
            // A service that counts nothing must not make a budget last for ever.
            let tokens = self.context().await?.tokens;
            let estimate = TokenUsage { total_tokens: tokens, input_tokens: tokens, ..TokenUsage::default() };
            return self.spend(self.priced(estimate)).await;
        };
        let mut total = self.context().await?.total_usage;
        total += last;
        records.push(Record::Usage { last, total, window: self.setup.context_window() });
        self.recorder.save(records).await?;
        self.spend(last).await
    }

    /// A reply that fails part of the way is billed all the same.
    pub(super) async fn pay_for(&self, failure: &ModelError) -> Result<(), Stop> {
        match &failure.usage {
            Some(usage) => self.save_with_usage(Vec::new(), Some(**usage)).await,
            None => Ok(()),
        }
    }

    async fn spend(&self, usage: TokenUsage) -> Result<(), Stop> {
        self.meter.spend(usage);
        let seconds = self.counted_until.lock().elapsed().as_secs();
        *self.counted_until.lock() += Duration::from_secs(seconds);
        Ok(self.thread().spend(usage.total_tokens.saturating_sub(usage.cached_input_tokens), seconds).await?)
    }

    fn priced(&self, usage: TokenUsage) -> TokenUsage {
        TokenUsage { cost_usd: self.price().map(|price| price.of(&usage)), ..usage }
    }

    fn price(&self) -> Option<Price> {
        let (model, service) = (self.setup.model(), &self.setup.connection.service);
        self.setup.config.keys.model_prices.get(model).copied().filter(Price::is_valid).or_else(|| service.price(model))
    }
}
