//! The provider for a service that is reached over HTTP, in whichever wire format.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use crate::{
    Endpoint, Fault, ModelError, ModelEvent, ModelInfo, ModelProvider, Reply, Request,
    catalog::Catalog,
    endpoint::Dialect,
    format::{Feature, Format, Terms},
    http::Http,
    reply::{self, Events},
    responses::Sockets,
};

pub struct HttpProvider {
    http: Arc<Http>,
    sockets: Arc<Sockets>,
    format: &'static dyn Format,
    dialect: Dialect,
    catalog: Catalog,
    /// What the service has refused.
    refused: Mutex<HashMap<ModelAndEffort, Vec<Feature>>>,
}

/// One effort may be refused and another taken.
type ModelAndEffort = (String, Option<String>);

impl HttpProvider {
    pub fn new(endpoint: Endpoint) -> Result<Self, ModelError> {
        let format = endpoint.wire.format();
        let dialect = endpoint.dialect();
        let http = Arc::new(Http::new(endpoint, format.headers(dialect))?);
        Ok(Self {
            catalog: Catalog::new(Arc::clone(&http)),
            http,
            sockets: Arc::default(),
            format,
            dialect,
            refused: Mutex::default(),
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.http.endpoint
    }

    async fn send(&self, request: &Request<'_>, terms: &Terms<'_>) -> Result<Events, ModelError> {
        match self.sockets.send(&self.http, request, terms).await {
            Some(exchange) => Ok(Events::Socket(Box::new(exchange?))),
            None => self.http.post(self.format.path(), self.format.encode(request, terms)).await.map(Events::Http),
        }
    }
}

#[async_trait]
impl ModelProvider for HttpProvider {
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let asked = (request.model.to_owned(), request.effort.map(str::to_owned));
        let mut terms = Terms {
            endpoint: self.endpoint(),
            dialect: self.dialect,
            origin: self.format.origin(&self.endpoint().name, request.model),
            refused: self.refused.lock().get(&asked).cloned().unwrap_or_default(),
        };
        let events = loop {
            match self.send(request, &terms).await {
                Err(error) if error.fault == Fault::Refused => {
                    let objection = self.format.objection(&error, request, &terms);
                    terms.refused.push(objection.filter(|feature| terms.allows(*feature)).ok_or(error)?);
                }
                outcome => break outcome?,
            }
        };
        let warnings = terms.warnings(request).map(ModelEvent::Warning).collect();
        // Only success shows that the objections were read rightly.
        if !terms.refused.is_empty() {
            self.refused.lock().insert(asked, terms.refused);
        }
        let http = Arc::clone(&self.http);
        let reply = reply::stream(events, self.format.decoder(terms.origin), warnings);
        Ok(reply.map_err(move |error| http.explain(error)).boxed())
    }

    async fn warm_up(&self) {
        if !self.sockets.warm_up(&self.http).await {
            self.http.warm_up().await;
        }
    }

    async fn models(&self) -> Result<Vec<ModelInfo>, ModelError> {
        self.catalog.models().await
    }

    async fn context_window(&self, model: &str) -> Option<u64> {
        self.catalog.context_window(model).await
    }
}
