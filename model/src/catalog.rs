//! What is in force in a game: the fold of its log's definitions, promotions and exemptions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::definition::BoardSettings;
use crate::{
    BoardId, DefinitionChange, DefinitionError, Entry, Event, Exempt, Exemption, GameDefinition, Layout,
    LayoutId, Millis, Period, PlayerState, Ranking, RecordedResult, ReportId, Rule, Seq, Standing, TableKey,
    Tally, Upkeep, did_you_mean, quoted,
};

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The last entry folded in.
    pub seq: Seq,
    pub definition: GameDefinition,
    pub boards: BTreeMap<String, Board>,
    pub rules: Vec<Rule>,
    pub exemptions: BTreeMap<Exempt, Vec<Exemption>>,
    pub reports_of_promotions: Vec<ReportId>,
    /// Whether any layout may ever have kept sets in the ledger.
    pub has_sets_in_ledger: bool,
    /// Ids are handed out in log order and then name order, so every gateway arrives at the same ones.
    last_id: i64,
    /// Digests of definitions.
    ever_held: Arc<BTreeSet<[u8; 32]>>,
}

fn digest(definition: &GameDefinition) -> [u8; 32] {
    blake3::hash(&serde_json::to_vec(definition).expect("a definition always serializes")).into()
}

#[derive(Clone, Debug)]
pub struct Board {
    pub id: BoardId,
    pub name: String,
    pub ranking: Ranking,
    pub upkeep: Upkeep,
    /// None until its definition is in a log.
    pub added_at: Option<Millis>,
    added_seq: Option<Seq>,
    pub layouts: BTreeMap<String, Layout>,
    live: String,
}

impl Board {
    /// The tables on which a result would count.
    pub fn tables(&self, result: &RecordedResult) -> impl Iterator<Item = TableKey> + use<> {
        let ranking = &self.ranking;
        let counts = result.stats.contains_key(ranking.stat.as_str())
            && ranking.filter.admits(result)
            && !self.is_among(&result.late, result);
        let period = match &ranking.schedule {
            _ if !counts => None,
            Some(schedule) => schedule.period_of(result.at).map(|period| Some(period.start)),
            None => Some(None),
        };
        let values = || {
            ranking
                .segment_by
                .iter()
                .map(|tag| result.tag(tag))
                .collect::<Option<Vec<_>>>()
                .filter(|values| !values.is_empty() && !self.is_among(&result.unsegmented, result))
        };
        let overall = period.filter(|_| ranking.overall).map(|period| TableKey::new(period, []));
        overall.into_iter().chain(period.and_then(|period| Some(TableKey::new(period, values()?))))
    }

    /// Whether one of a result's lists of boards means this one, and not an earlier board of its name.
    pub fn is_among(&self, names: &[String], result: &RecordedResult) -> bool {
        names.contains(&self.name) && result.seq.is_none_or(|seq| Some(seq) > self.added_seq)
    }

    pub fn period_of(&self, at: Millis) -> Option<Period> {
        self.ranking.schedule.as_ref()?.period_of(at)
    }

    /// The standing that a period's settlement gives a player.
    pub fn paid(&self, period: &Period, player: &PlayerState, tally: &Tally) -> Option<Standing> {
        self.ranking.listed(tally).filter(|_| player.is_paid_in(period))
    }

    /// From this on, a result for the period is late.
    pub fn closes_at(&self, period: &Period) -> Millis {
        period.end + self.upkeep.grace
    }

    pub fn is_late(&self, result: &RecordedResult, received: Millis) -> bool {
        let is_closed = self.period_of(result.at).is_some_and(|period| received >= self.closes_at(&period));
        is_closed && !result.backfill && self.tables(result).next().is_some()
    }

    /// Empty for a table of everybody.
    pub fn tags_of(&self, table: &TableKey) -> BTreeMap<String, String> {
        self.ranking.segment_by.iter().cloned().zip(table.segment_values()).collect()
    }

    /// A table in a few words, such as `daily, 2026-03-08, eu`.
    pub fn label(&self, table: &TableKey) -> String {
        let period = table.period().and_then(|start| self.period_of(start)).map(|period| period.name);
        [self.name.clone()]
            .into_iter()
            .chain(period)
            .chain(table.segment_values())
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn live(&self) -> &Layout {
        &self.layouts[&self.live]
    }

    pub fn shadows(&self) -> impl Iterator<Item = &Layout> {
        self.layouts.values().filter(|layout| layout.name != self.live)
    }
}

impl Catalog {
    /// The catalog of a new game, which is also how a definition is checked.
    pub fn of(definition: &GameDefinition) -> Result<Self, DefinitionError> {
        Self::default().with_definition(definition)
    }

    pub fn board_by_id(&self, id: BoardId) -> Option<&Board> {
        self.boards.values().find(|board| board.id == id)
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
        let mut layouts = self.boards.values().flat_map(|board| board.layouts.values());
        layout.0 <= self.last_id && layouts.all(|kept| kept.id != layout)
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
                }
            }
            keep_missing(&mut definition.boards, old.boards);
        }
        let changes = self.with_definition(&definition)?.changes_since(self);
        let submitted = (definition != *submitted).then(|| submitted.clone());
        Ok(DefinitionChange { definition, submitted, changes, by: None })
    }

    /// One line for each stat, rule, board and layout that was added, changed or removed.
    fn changes_since(&self, old: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        let stats = |catalog: &Self| catalog.definition.stats.iter().map(|stat| (stat.clone(), ())).collect();
        describe_changes("stat", &stats(old), &stats(self), &mut lines);
        if old.definition.max_ahead != self.definition.max_ahead {
            lines.push("changed max_ahead".into());
        }
        describe_changes("rule", &old.definition.rules, &self.definition.rules, &mut lines);
        let boards = |catalog: &Self| {
            catalog
                .boards
                .values()
                .map(|board| (board.name.clone(), (board.ranking.clone(), board.upkeep)))
                .collect()
        };
        describe_changes("board", &boards(old), &boards(self), &mut lines);
        let layouts = |catalog: &Self| {
            let all = catalog.layouts();
            let is_in_both =
                |board: &Board| [old, self].iter().all(|each| each.boards.contains_key(&board.name));
            let named = all.filter(|(board, layout)| layout.name != Layout::DEFAULT || is_in_both(board));
            named.map(|(board, layout)| (format!("{} of {}", layout.name, board.name), layout.id)).collect()
        };
        describe_changes("layout", &layouts(old), &layouts(self), &mut lines);
        lines
    }

    /// Those of every board.
    pub fn layouts(&self) -> impl Iterator<Item = (&Board, &Layout)> {
        self.boards.values().flat_map(|board| board.layouts.values().map(move |layout| (board, layout)))
    }

    /// Folds in a definition, a promotion or an exemption. Other entries change nothing.
    pub fn record(&mut self, entry: &Entry) -> Result<(), DefinitionError> {
        match &entry.event {
            Event::Definition(change) => {
                *self = self.with_definition(&change.definition)?;
                for board in self.boards.values_mut().filter(|board| board.added_at.is_none()) {
                    (board.added_at, board.added_seq) = (Some(entry.time), Some(entry.seq));
                }
                let held = [&change.definition].into_iter().chain(&change.submitted);
                Arc::make_mut(&mut self.ever_held).extend(held.map(digest));
            }
            Event::Promotion(promotion) => {
                let unknown = || DefinitionError::new("a promotion names a layout that does not exist");
                let board =
                    self.boards.values_mut().find(|board| board.id == promotion.board).ok_or_else(unknown)?;
                let layout = board.layouts.values().find(|layout| layout.id == promotion.layout.to);
                board.live = layout.ok_or_else(unknown)?.name.clone();
                self.reports_of_promotions.extend([promotion.report].into_iter().chain(promotion.accepted));
            }
            Event::Exemption(exemption) => self.exempt(exemption),
            _ => return Ok(()),
        }
        self.seq = entry.seq;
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
            rules: Vec::new(),
            exemptions: self.exemptions.clone(),
            reports_of_promotions: self.reports_of_promotions.clone(),
            ever_held: self.ever_held.clone(),
            ..*self
        };
        for (name, settings) in &definition.rules {
            next.rules.push(settings.rule(name, definition).map_err(|error| error.at(name).at("rules"))?);
        }
        for (name, settings) in &definition.boards {
            let board = next.board(name, settings, self.boards.get(name));
            next.boards.insert(name.clone(), board.map_err(|error| error.at(name).at("boards"))?);
        }
        let is_in_ledger =
            next.layouts().any(|(_, layout)| layout.hot.is_some() || layout.names_the_ledger());
        next.has_sets_in_ledger |= is_in_ledger;
        Ok(next)
    }

    fn board(
        &mut self,
        name: &str,
        settings: &BoardSettings,
        old: Option<&Board>,
    ) -> Result<Board, DefinitionError> {
        GameDefinition::check_name(name)?;
        let ranking = settings.ranking(&self.definition)?;
        if let Some(key) = old.and_then(|old| old.ranking.differing_key(&ranking)) {
            let message = "would change what an existing board means; add a board under a new name";
            return Err(DefinitionError::new(message).at(key));
        }
        let id = old.map_or_else(|| BoardId(self.new_id()), |old| old.id);
        let layouts = self.lay_out(settings, &ranking, old).map_err(|error| error.at("layouts"))?;
        let live = match old {
            Some(old) if layouts.get(&old.live) != Some(old.live()) => {
                let message = "is live, so it cannot be changed or dropped; add a new layout and promote it";
                return Err(DefinitionError::new(message).at(&old.live).at("layouts"));
            }
            Some(old) => old.live.clone(),
            None => settings.initial_layout.clone().unwrap_or_else(|| Layout::DEFAULT.into()),
        };
        if !layouts.contains_key(&live) && live == Layout::DEFAULT {
            return Err(DefinitionError::new("can be false only if `initial_layout` names another")
                .at("default_layout"));
        } else if !layouts.contains_key(&live) {
            let hint = did_you_mean(&live, layouts.keys());
            let message = format!("{} is not a layout of this board{hint}", quoted(&live));
            return Err(DefinitionError::new(message).at("initial_layout"));
        }
        Ok(Board {
            id,
            name: name.into(),
            ranking,
            upkeep: settings.upkeep()?,
            added_at: old.and_then(|old| old.added_at),
            added_seq: old.and_then(|old| old.added_seq),
            layouts,
            live,
        })
    }

    fn lay_out(
        &mut self,
        board: &BoardSettings,
        ranking: &Ranking,
        old: Option<&Board>,
    ) -> Result<BTreeMap<String, Layout>, DefinitionError> {
        let mut all = board.layouts.clone();
        if board.default_layout != Some(false) {
            all.entry(Layout::DEFAULT.into()).or_default();
        }
        if all.get(Layout::DEFAULT).is_some_and(|settings| *settings != Default::default()) {
            let message = "is always the exact encoding on one shard; give this layout another name";
            return Err(DefinitionError::new(message).at(Layout::DEFAULT));
        }
        let mut layouts = BTreeMap::new();
        for (name, settings) in all {
            let old = old.and_then(|old| old.layouts.get(&name));
            let mut layout = GameDefinition::check_name(&name)
                .and_then(|()| settings.layout(old.map(|old| old.id).unwrap_or_default(), &name, ranking))
                .map_err(|error| error.at(&name))?;
            if old != Some(&layout) {
                layout.id = LayoutId(self.new_id());
            }
            layouts.insert(name, layout);
        }
        Ok(layouts)
    }

    fn new_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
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
