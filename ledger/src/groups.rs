//! Groups' names. They are stored among those of players, so that whatever names a row's player names a group too.

use std::collections::BTreeMap;

use scoregate_model::{Board, Player, PlayerNumber, PlayerState};

use crate::sql::Param::Int;
use crate::sql::{Input, Insert, pack_tightly};
use crate::{PlayerRow, Result, Session, Writer};

pub(crate) fn insert(groups: &BTreeMap<PlayerNumber, Player>) -> Insert {
    let names: Vec<_> = groups.values().map(Player::stored_as_group).collect();
    let input = Input::default()
        .ints("number", groups.keys().map(|number| number.0))
        .texts("name", names.iter().map(String::as_str))
        .blobs("state", groups.keys().map(|_| pack_tightly(&PlayerState::default())));
    let on_conflict =
        "ON CONFLICT (number, game) DO UPDATE SET name = excluded.name WHERE players.name IS NULL";
    Insert { table: "players", input, on_conflict }
}

impl Session {
    /// Players, or on a board of groups, groups.
    pub async fn entrants(&mut self, board: &Board, names: &[&Player]) -> Result<Vec<PlayerRow>> {
        if !board.is_of_groups() {
            return self.players_by_name(names).await;
        }
        let stored: Vec<Player> = names.iter().map(|name| name.stored_as_group().as_str().into()).collect();
        self.players_by_name(&Vec::from_iter(&stored)).await
    }
}

impl Writer {
    /// Unless a board that is being filled lists the group.
    pub async fn wipe_group(&mut self, group: PlayerNumber) -> Result<()> {
        let listed = "SELECT 1 FROM standings s JOIN loose_boards l ON l.game = $1 AND l.board = s.board
            WHERE s.game = $1 AND s.player = $2 AND s.listed <> 0 AND l.filler <> 0";
        let sql = format!(
            "UPDATE players SET name = NULL WHERE number = $2 AND game = $1
            AND NOT EXISTS ({listed} AND s.table_key = '') AND NOT EXISTS ({listed} AND s.table_key <> '')"
        );
        self.execute(&sql, &[Int(group.0)]).await.map(drop)
    }
}
