//! What is in force in a game: the fold of its log's definitions, promotions and exemptions.

mod board;
mod family;
mod understudies;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::board::{Board, Duty, Rows};
pub use self::understudies::Seasons;
use crate::{
    BoardId, DefinitionChange, DefinitionError, Entry, Event, Exempt, Exemption, FamilyId, GameDefinition,
    Layout, LayoutId, Millis, Promotion, RecordedResult, ReportId, Rule, Seq,
};

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The last entry folded in.
    pub seq: Seq,
    pub definition: GameDefinition,
    pub defined_at: Millis,
    /// Each under its live ranking.
    pub boards: BTreeMap<String, Board>,
    /// Their other rankings, their parts and their places, and those that are off duty.
    others: Vec<Board>,
    pub rules: Vec<Rule>,
    pub exemptions: BTreeMap<Exempt, Vec<Exemption>>,
    pub reports_of_promotions: Vec<ReportId>,
    /// The layouts that promotions have named, whatever has become of them.
    pub promoted: BTreeMap<LayoutId, Promoted>,
    /// Whether any layout may ever have kept sets in the ledger.
    pub has_sets_in_ledger: bool,
    /// Ids are handed out in log order and then name order, so every gateway arrives at the same ones.
    last_id: i64,
    /// Digests of definitions.
    ever_held: Arc<BTreeSet<[u8; 32]>>,
}

#[derive(Clone, Debug)]
pub struct Promoted {
    pub board: String,
    pub ranking: String,
    pub layout: String,
}

fn digest(definition: &GameDefinition) -> [u8; 32] {
    blake3::hash(&serde_json::to_vec(definition).expect("a definition always serializes")).into()
}

impl Catalog {
    /// The catalog of a new game, which is also how a definition is checked.
    pub fn of(definition: &GameDefinition) -> Result<Self, DefinitionError> {
        Self::default().with_definition(definition)
    }

    pub fn board_by_id(&self, id: BoardId) -> Option<&Board> {
        self.all().find(|board| board.id == id)
    }

    /// Everything that has rows in the ledger.
    pub fn all(&self) -> impl Iterator<Item = &Board> {
        self.boards.values().chain(&self.others)
    }

    /// Those whose rows are folded from each player's results.
    pub fn tallied(&self) -> impl Iterator<Item = &Board> {
        self.all().filter(|board| board.is_tallied())
    }

    pub fn family(&self, family: FamilyId) -> impl Iterator<Item = &Board> {
        self.all().filter(move |board| board.family == family)
    }

    /// Those of its rankings that are in the definition, the live one first.
    pub fn rankings(&self, board: &Board) -> impl Iterator<Item = &Board> + use<'_> {
        let serving = self.family(board.family).filter(|board| board.duty == Duty::Serving);
        serving.filter(|board| board.is_ranked() && !board.is_retired)
    }

    /// The board under the ranking that decides one of its periods.
    pub fn deciding(&self, family: FamilyId, period: Option<Millis>) -> Option<&Board> {
        self.family(family)
            .find(|board| board.is_ranked() && board.decides(period))
            .or(self.family(family).next())
    }

    /// As [`Self::deciding`], for a board of this catalog.
    pub fn in_period<'a>(&'a self, board: &'a Board, period: Option<Millis>) -> &'a Board {
        self.deciding(board.family, period).unwrap_or(board)
    }

    /// Whether each board has one ranking, and no groups, buckets or second copy.
    pub fn is_plain(&self) -> bool {
        self.others.is_empty()
    }

    /// Leaves only some of what [`Self::all`] gives.
    pub fn retain(&mut self, keeps: impl Fn(&Board) -> bool) {
        self.boards.retain(|_, board| keeps(board));
        self.others.retain(keeps);
    }

    /// Whether a result is for a closed period of a board, in which one of its rankings would have counted it.
    pub fn is_late(&self, board: &Board, result: &RecordedResult, received: Millis) -> bool {
        let is_closed = board.period_of(result.at).is_some_and(|period| received >= board.closes_at(&period));
        // A ranking that is added later could count it in a window that is still running.
        let could_count = || {
            board.ranking.window() > 1
                || self.family(board.family).any(|own| own.tables(result).next().is_some())
        };
        is_closed && !result.backfill && could_count()
    }

    pub fn exempts(&self, rule: &Rule, result: &RecordedResult) -> bool {
        let subjects = [Exempt::Player(result.player)].into_iter().chain(result.device.map(Exempt::Device));
        let mut found = subjects.filter_map(|subject| self.exemptions.get(&subject)).flatten();
        found.any(|found| Some(result.at) < found.until && found.covers(&rule.name))
    }

    pub fn has_held(&self, definition: &GameDefinition) -> bool {
        self.ever_held.contains(&digest(definition))
    }

    /// True only for a layout that this catalog knows to be gone, not one added since.
    pub fn has_dropped(&self, layout: LayoutId) -> bool {
        layout.0 <= self.last_id && self.layouts().all(|(_, kept)| kept.id != layout)
    }

    /// The change that puts `submitted` in force. Without `prune`, whatever it leaves out stays.
    pub fn plan(&self, submitted: &GameDefinition, prune: bool) -> Result<DefinitionChange, DefinitionError> {
        let mut definition = submitted.clone();
        if !prune {
            let old = self.definition.clone();
            definition.stats.extend(old.stats);
            keep_missing(&mut definition.rules, old.rules);
            for (name, board) in &mut definition.boards {
                if let Some(old) = old.boards.get(name) {
                    keep_missing(&mut board.layouts, old.layouts.clone());
                    keep_missing(&mut board.rankings, old.rankings.clone());
                }
            }
            keep_missing(&mut definition.boards, old.boards);
        }
        let changes = self.with_definition(&definition)?.changes_since(self);
        let submitted = (definition != *submitted).then(|| submitted.clone());
        Ok(DefinitionChange {
            definition,
            submitted,
            changes,
            by: None,
            filled_from: None,
            understudies: Seasons::new(),
        })
    }

    /// The change that keeps the definition, and leaves only these understudies off duty.
    pub fn plan_understudies(&self, understudies: Seasons) -> DefinitionChange {
        let dropped = self.off_duty().map(|board| format!("removed the second copy of board {}", board.name));
        let added = understudies
            .keys()
            .map(|name| format!("added a second copy of board {name}, with other seasons"));
        let changes = BTreeSet::from_iter(dropped).into_iter().chain(added).collect();
        let definition = self.definition.clone();
        DefinitionChange { definition, submitted: None, changes, by: None, filled_from: None, understudies }
    }

    /// One line for each stat, rule, board, ranking and layout that was added, changed or removed.
    fn changes_since(&self, old: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        let stats = |catalog: &Self| catalog.definition.stats.iter().map(|stat| (stat.clone(), ())).collect();
        describe_changes("stat", &stats(old), &stats(self), &mut lines);
        if old.definition.max_ahead != self.definition.max_ahead {
            lines.push("changed max_ahead".into());
        }
        if old.definition.unknown_stats != self.definition.unknown_stats {
            lines.push("changed unknown_stats".into());
        }
        describe_changes("rule", &old.definition.rules, &self.definition.rules, &mut lines);
        let rankings = |catalog: &Self, of_boards: bool| {
            let all = catalog.boards.values().flat_map(|board| catalog.rankings(board));
            let wanted = all.filter(|own| (own.ranking_name == crate::Ranking::DEFAULT) == of_boards);
            let described = wanted.map(|own| {
                let name = if of_boards {
                    own.name.clone()
                } else {
                    format!("{} of {}", own.ranking_name, own.name)
                };
                (name, (own.ranking.clone(), own.tiers.clone(), of_boards.then_some(own.upkeep)))
            });
            described.collect()
        };
        describe_changes("board", &rankings(old, true), &rankings(self, true), &mut lines);
        describe_changes("ranking", &rankings(old, false), &rankings(self, false), &mut lines);
        let layouts = |catalog: &Self| {
            let all = catalog.layouts().filter(|(board, _)| board.is_live());
            let is_in_both =
                |board: &Board| [old, self].iter().all(|each| each.boards.contains_key(&board.name));
            let named = all.filter(|(board, layout)| layout.name != Layout::DEFAULT || is_in_both(board));
            let settings = |layout: &Layout| Layout { id: LayoutId::default(), ..layout.clone() };
            named
                .map(|(board, layout)| (format!("{} of {}", layout.name, board.name), settings(layout)))
                .collect()
        };
        describe_changes("layout", &layouts(old), &layouts(self), &mut lines);
        lines
    }

    /// Those of every ranking that has sorted sets.
    pub fn layouts(&self) -> impl Iterator<Item = (&Board, &Layout)> {
        self.all()
            .filter(|board| board.is_ranked() && !board.is_retired)
            .flat_map(|board| board.layouts.values().map(move |layout| (board, layout)))
    }

    /// Folds in a definition, a promotion or an exemption. Other entries change nothing.
    pub fn record(&mut self, entry: &Entry) -> Result<(), DefinitionError> {
        match &entry.event {
            Event::Definition(change) => {
                *self = Self { defined_at: entry.time, ..self.with_definition(&change.definition)? };
                change.understudies.iter().for_each(|(name, seasons)| self.add_understudies(name, seasons));
                for board in self.all_mut().filter(|board| board.added_at.is_none()) {
                    board.filled_from = change.filled_from.unwrap_or(entry.seq);
                    (board.added_at, board.added_seq) = (Some(entry.time), Some(entry.seq));
                }
                let held = [&change.definition].into_iter().chain(&change.submitted);
                Arc::make_mut(&mut self.ever_held).extend(held.map(digest));
            }
            Event::Promotion(promotion) => self.promote(promotion, entry.time)?,
            Event::Exemption(exemption) => self.exempt(exemption),
            _ => return Ok(()),
        }
        self.seq = entry.seq;
        Ok(())
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Board> {
        self.boards.values_mut().chain(&mut self.others)
    }

    fn promote(&mut self, promotion: &Promotion, time: Millis) -> Result<(), DefinitionError> {
        let promoted = self.layouts().find(|(_, layout)| layout.id == promotion.layout.to);
        let (board, layout) =
            promoted.ok_or_else(|| DefinitionError::new("a promotion names a layout that does not exist"))?;
        let (id, ranking, layout) = (board.id, board.ranking_name.clone(), layout.name.clone());
        let names = Promoted { board: board.name.clone(), ranking: ranking.clone(), layout: layout.clone() };
        self.promoted.insert(promotion.layout.to, names);
        let family = self.all_mut().filter(|board| board.family == promotion.board);
        for board in family.filter(|board| !board.is_retired && board.duty != Duty::Relieved) {
            board.live.clone_from(&layout);
            match (board.reigns_now(), board.ranking_name == ranking) {
                (true, false) => board.reigns.last_mut().into_iter().for_each(|reign| reign.end = time),
                (false, true) => board.reigns.push(time..Millis::MAX),
                _ => {}
            }
        }
        if let Some(board) = self.others.iter_mut().find(|board| board.id == id)
            && let Some(live) = self.boards.get_mut(&board.name)
        {
            std::mem::swap(board, live);
        }
        self.reports_of_promotions.extend([promotion.report].into_iter().chain(promotion.accepted));
        Ok(())
    }

    fn exempt(&mut self, new: &Exemption) {
        let mut kept = self.exemptions.remove(&new.exempt).filter(|_| new.keeps_others).unwrap_or_default();
        // One from every rule cannot be cut down, so a withdrawal takes all of it and a grant none.
        kept.retain_mut(|old| {
            let is_outlasted = new.until.is_none() || new.until >= old.until;
            let was_of_all = old.rules.is_empty();
            old.rules.retain(|rule| !(is_outlasted && new.covers(rule)));
            if was_of_all {
                !(is_outlasted && (new.until.is_none() || new.rules.is_empty()))
            } else {
                !old.rules.is_empty()
            }
        });
        kept.extend(new.until.map(|_| Exemption { note: None, ..new.clone() }));
        if !kept.is_empty() {
            self.exemptions.insert(new.exempt, kept);
        }
    }

    fn with_definition(&self, definition: &GameDefinition) -> Result<Self, DefinitionError> {
        definition.check_stats()?;
        let mut next = Self {
            definition: definition.clone(),
            boards: BTreeMap::new(),
            others: Vec::new(),
            rules: Vec::new(),
            exemptions: self.exemptions.clone(),
            reports_of_promotions: self.reports_of_promotions.clone(),
            promoted: self.promoted.clone(),
            ever_held: self.ever_held.clone(),
            ..*self
        };
        for (name, settings) in &definition.rules {
            next.rules.push(settings.rule(name, definition).map_err(|error| error.at(name).at("rules"))?);
        }
        let old = self.recast(definition);
        for (name, settings) in &definition.boards {
            next.add_family(name, settings, &old).map_err(|error| error.at(name).at("boards"))?;
        }
        next.others.extend(old.off_duty().cloned());
        let is_in_ledger =
            next.layouts().any(|(_, layout)| layout.hot.is_some() || layout.names_the_ledger());
        next.has_sets_in_ledger |= is_in_ledger;
        Ok(next)
    }
}

fn keep_missing<V>(new: &mut BTreeMap<String, V>, old: BTreeMap<String, V>) {
    for (name, value) in old {
        new.entry(name).or_insert(value);
    }
}

fn describe_changes<V: PartialEq>(
    kind: &str,
    old: &BTreeMap<String, V>,
    new: &BTreeMap<String, V>,
    lines: &mut Vec<String>,
) {
    for (name, value) in new {
        match old.get(name) {
            None => lines.push(format!("added {kind} {name}")),
            Some(before) if before != value => lines.push(format!("changed {kind} {name}")),
            Some(_) => {}
        }
    }
    lines.extend(
        old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("removed {kind} {name}")),
    );
}
