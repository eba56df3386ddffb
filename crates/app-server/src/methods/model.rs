//! The models and providers that a thread can be given.

use latigo_protocol::{ModelListParams, ModelProviderListParams};

use super::{Call, Serve, Served};

impl Serve for ModelListParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(call.harness().list_models(self).await?)
    }
}

impl Serve for ModelProviderListParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(call.harness().list_providers()?)
    }
}
