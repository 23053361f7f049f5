//! Asking an OpenID Connect provider who somebody is. Its documents are read at each sign-in, so a key that it has
//! rotated needs no restart.

use std::error::Error;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use scoregate_gateway::{Person, SsoSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub(crate) const CALLBACK: &str = "/sign-in/callback";
const RESPONSE_TIME_MAX: Duration = Duration::from_secs(10);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
/// The provider's errors are only logged.
type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

async fn send(request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let client = reqwest::Client::builder()
        .timeout(RESPONSE_TIME_MAX)
        .redirect(reqwest::redirect::Policy::none())
        .build()?;
    let answer = client.execute(request.try_into()?).await?;
    let (status, headers) = (answer.status(), answer.headers().clone());
    let mut response = HttpResponse::new(answer.bytes().await?.into());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// One sign-in. Its state, nonce and verifier all follow from a secret that only that browser has.
pub(crate) struct Attempt<'a> {
    pub(crate) settings: &'a SsoSettings,
    pub(crate) secret: &'a str,
}

impl Attempt<'_> {
    fn derived(&self, purpose: &str) -> String {
        hex::encode(Sha256::digest(format!("{purpose} {}", self.secret)))
    }

    pub(crate) fn state(&self) -> String {
        self.derived("state")
    }

    async fn client(&self) -> Result<Client> {
        let SsoSettings { issuer, client_id, client_secret, url, .. } = self.settings.clone();
        let provider = CoreProviderMetadata::discover_async(IssuerUrl::new(issuer)?, &send).await?;
        let client = CoreClient::from_provider_metadata(
            provider,
            ClientId::new(client_id),
            Some(ClientSecret::new(client_secret)),
        );
        Ok(client.set_redirect_uri(RedirectUrl::new(format!("{}{CALLBACK}", url.trim_end_matches('/')))?))
    }

    /// Where to send the browser.
    pub(crate) async fn begin(&self) -> Result<String> {
        let (client, state, nonce) = (self.client().await?, self.state(), self.derived("nonce"));
        let challenge =
            PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(self.derived("verifier")));
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            || CsrfToken::new(state),
            || Nonce::new(nonce),
        );
        Ok(request
            .add_scopes(self.settings.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url()
            .0
            .into())
    }

    pub(crate) async fn finish(&self, code: String) -> Result<Person> {
        let (client, verifier) = (self.client().await?, PkceCodeVerifier::new(self.derived("verifier")));
        let tokens = client
            .exchange_code(AuthorizationCode::new(code))?
            .set_pkce_verifier(verifier)
            .request_async(&send)
            .await?;
        let token = tokens.id_token().ok_or("the provider gave no ID token")?;
        let subject =
            token.claims(&client.id_token_verifier(), &Nonce::new(self.derived("nonce")))?.subject().clone();
        // It has just been verified, and its claim of groups can have any name.
        let payload = URL_SAFE_NO_PAD.decode(token.to_string().split('.').nth(1).unwrap_or_default())?;
        let mut claims: Value = serde_json::from_slice(&payload)?;
        if claims[&self.settings.groups_claim].is_null()
            && let Ok(request) = client.user_info(tokens.access_token().clone(), Some(subject))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> = request.request_async(&send).await?;
            claims = serde_json::to_value(more)?;
        }
        let first = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| claims[name].as_str())
                .unwrap_or_default()
                .replace(char::is_control, " ")
        };
        let name = format!("{} <{}>", first(&["name"]), first(&["email", "preferred_username", "sub"]));
        let claim = &claims[&self.settings.groups_claim];
        let groups = claim.as_array().into_iter().flatten().chain([claim]).filter_map(Value::as_str);
        Ok(Person {
            name: name.trim_start().into(),
            groups: groups
                .filter(|group| self.settings.groups.contains_key(*group))
                .map(String::from)
                .collect(),
        })
    }
}
