//! Groups' names. They are stored among those of players, so that whatever names a row's player names a group too.

use std::collections::BTreeMap;

use scoregate_model::{Board, Catalog, FamilyId, Player, PlayerNumber, PlayerState, TableKey};

use crate::sql::Param::{Int, Key};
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

/// Whether no table and no copy has the group of the row in `players`.
fn is_unused(catalog: &Catalog) -> String {
    let boards: String = catalog
        .all()
        .filter(|board| board.is_of_groups())
        .map(|board| format!(" UNION ALL SELECT {}", board.id))
        .collect();
    let own = "SELECT 1 FROM standings s WHERE s.game = $1 AND s.player = players.number";
    format!(
        "NOT EXISTS ({own} AND s.table_key <> '' AND s.tally IS NOT NULL)
        AND NOT EXISTS ({own} AND s.table_key = '' AND s.tally IS NOT NULL AND s.board IN (SELECT board FROM loose_boards WHERE game = $1{boards}))
        AND NOT EXISTS (SELECT 1 FROM copied_rows r WHERE r.player = players.number AND r.game = $1)"
    )
}

impl Session {
    /// The first few.
    pub async fn unused_groups(&mut self, catalog: &Catalog) -> Result<Vec<PlayerNumber>> {
        let sql = format!(
            "SELECT number FROM players WHERE number >= $2 AND game + 0 = $1 AND name || '' IS NOT NULL AND {} LIMIT 500",
            is_unused(catalog)
        );
        self.column(&sql, &[Int(PlayerNumber::FIRST_GROUP.0)]).await
    }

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
    pub async fn wipe_if_unused(&mut self, catalog: &Catalog, group: PlayerNumber) -> Result<()> {
        let sql = format!(
            "UPDATE players SET name = NULL WHERE number = $2 AND game = $1 AND {}",
            is_unused(catalog)
        );
        self.execute(&sql, &[Int(group.0)]).await.map(drop)
    }

    /// For a segment of groups, whose rows name none of its players.
    pub async fn wipe_from_snapshots(&mut self, board: FamilyId, table: &TableKey) -> Result<()> {
        let sql = "DELETE FROM copied_rows WHERE game = $1 AND table_key = $3
            AND copy IN (SELECT id FROM copies WHERE board = $2 AND game = $1 AND is_snapshot = 1)";
        self.execute(sql, &[Int(board.0), Key(table.as_str())]).await.map(drop)
    }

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
