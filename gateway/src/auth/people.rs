//! People who sign in to the console through an OpenID Connect provider, and what their groups let them do.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::Uri;
use schemars::JsonSchema;
use scoregate_model::DefinitionError;
use serde::{Deserialize, Serialize};

use super::keys::{Key, KeySettings, Role};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SsoSettings {
    /// The provider's URL, under which `/.well-known/openid-configuration` lies.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: String,
    /// Where people reach the console. The provider must allow this, followed by `/sign-in/callback`.
    pub url: String,
    /// Beside `openid`.
    #[serde(default = "usual_scopes")]
    pub scopes: Vec<String>,
    /// The claim that lists a person's groups.
    #[serde(default = "usual_claim")]
    pub groups_claim: String,
    /// By the provider's names. Somebody who is in none is not let in.
    pub groups: BTreeMap<String, Grant>,
}

fn usual_scopes() -> Vec<String> {
    vec!["profile".into(), "email".into()]
}

fn usual_claim() -> String {
    "groups".into()
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    roles: BTreeSet<Role>,
    /// Default: all.
    games: Option<BTreeSet<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct Person {
    /// For the trail and for claims. It has brackets, which no key's name can.
    pub name: String,
    pub groups: BTreeSet<String>,
}

impl SsoSettings {
    pub fn check(&self) -> Result<(), DefinitionError> {
        let is_safe = |url: &str| {
            url.parse::<Uri>().is_ok_and(|url| {
                let is_local = matches!(url.host(), Some("127.0.0.1" | "localhost" | "[::1]"));
                url.scheme_str() == Some("https") || (is_local && url.scheme_str() == Some("http"))
            })
        };
        let is_idle =
            |grant: &Grant| grant.roles.is_disjoint(&[Role::Read, Role::Review, Role::Admin].into());
        let error = if let Some((key, _)) =
            [("issuer", &self.issuer), ("url", &self.url)].into_iter().find(|(_, url)| !is_safe(url))
        {
            DefinitionError::new("must begin with https://, or with http:// on a loopback address").at(key)
        } else if self.groups.is_empty() {
            DefinitionError::new("is empty, so nobody could sign in").at("groups")
        } else if let Some((name, _)) = self.groups.iter().find(|(_, grant)| is_idle(grant)) {
            DefinitionError::new("must name read, review or admin").at("roles").at(name).at("groups")
        } else {
            return Ok(());
        };
        Err(error.at("sso"))
    }

    /// A role that one group gives in one game does not reach another's. Outside any game they only read.
    pub fn key(&self, Person { name, groups }: Person, game: Option<&str>) -> Option<Key> {
        let grants: Vec<_> = groups.iter().filter_map(|group| self.groups.get(group)).collect();
        let reaches = |grant: &&&Grant| {
            game.is_some_and(|game| grant.games.as_ref().is_none_or(|games| games.contains(game)))
        };
        let roles = grants
            .iter()
            .filter(reaches)
            .flat_map(|grant| grant.roles.iter().copied())
            .chain([Role::Read])
            .collect();
        let games = grants.iter().map(|grant| grant.games.clone()).collect::<Option<Vec<_>>>();
        let settings = KeySettings {
            sha256: String::new(),
            roles,
            games: games.map(|games| games.into_iter().flatten().collect()),
            requests_per_second: None,
        };
        (!grants.is_empty()).then(|| Key::new(name, settings))
    }
}
