//! Who is exempt from which rules, and until when.

use std::collections::BTreeSet;

use scoregate_ledger::Writes;
use scoregate_model::{
    Action, DeviceHash, Event, Exempt, Exemption, InvalidField, Millis, Player, Seq, did_you_mean, quoted,
};

use super::WriterHandle;
use super::decisions::steps::{Command, check_future};
use super::state::Admission;
use crate::base::{Actor, Result};
use crate::players::player_named;

#[derive(Clone, Debug, Default)]
pub struct NewExemption {
    pub player: Option<Player>,
    pub device: Option<String>,
    pub device_hash: Option<String>,
    /// Empty for every rule.
    pub rules: BTreeSet<String>,
    /// None withdraws the exemption.
    pub until: Option<Millis>,
}

impl WriterHandle {
    pub async fn exempt(&self, exemption: NewExemption, actor: Actor) -> Result<Seq> {
        let (actor, player) = (actor.checked()?, exemption.player.clone());
        let exempting = actor.clone();
        let (seq, ends_probation) =
            self.run(|admission| Box::pin(admission.exempt(exemption, exempting))).await?;
        if let Some(player) = player.filter(|_| ends_probation) {
            self.decide(Command::EndProbation(player), actor).await?;
        }
        Ok(seq)
    }
}

impl Admission {
    /// Also says whether a player who has had a probation is now past every rule that gives one.
    async fn exempt(&mut self, asked: NewExemption, actor: Actor) -> Result<(Seq, bool)> {
        let ((mut writer, now), mut has_probation) = (self.begin().await?, false);

        let exempt = match (asked.player, asked.device, asked.device_hash) {
            (Some(name), None, None) => {
                let row = player_named(&mut writer, &name).await?;
                has_probation = row.state.probation_end().is_some();
                Exempt::Player(row.number)
            }
            (None, Some(device), None) => Exempt::Device(self.log.key().device(&device)),
            (None, None, Some(hex)) => Exempt::Device(
                DeviceHash::from_hex(&hex)
                    .ok_or_else(|| InvalidField::new("device_hash", "must be 16 hex digits"))?,
            ),
            _ => {
                let reason = "give exactly one of player, device and device_hash";
                return Err(InvalidField::new("player", reason).into());
            }
        };
        let was_exempt_from = |name: &String| {
            let mut own = self.catalog.exemptions.get(&exempt).into_iter().flatten();
            asked.until.is_none() && own.any(|old| old.rules.contains(name))
        };
        let names = || self.catalog.rules.iter().map(|rule| &rule.name);
        // A rule may have been removed since the exemption that is being withdrawn.
        if let Some(unknown) =
            asked.rules.iter().find(|&name| names().all(|known| known != name) && !was_exempt_from(name))
        {
            let reason = format!("{} is not a rule{}", quoted(unknown), did_you_mean(unknown, names()));
            return Err(InvalidField::new("rules", reason).into());
        }
        check_future(asked.until, now)?;
        let (Actor { by, note }, until) = (actor, asked.until);
        let exemption = Exemption { note, exempt, rules: asked.rules, until, by, keeps_others: true };
        let giving = || self.catalog.rules.iter().filter(|rule| rule.action == Action::Probation);
        let is_about_it = asked.until.is_some()
            && (exemption.rules.is_empty() || giving().any(|rule| exemption.covers(&rule.name)));
        let event = Event::Exemption(Box::new(exemption));
        let new = self.catalog_after(&writer, &event, now)?;
        let in_force =
            || new.exemptions.get(&exempt).into_iter().flatten().filter(|own| own.until > Some(now));
        let ends_probation =
            has_probation && is_about_it && giving().all(|rule| in_force().any(|own| own.covers(&rule.name)));
        Ok((self.commit_under(new, writer, Writes::of(event), now).await?.position.seq, ends_probation))
    }
}
