//! Players, and their seats on devices.

use scoregate_model::{DeviceHash, Millis, Player, PlayerNumber, PlayerState, RecordedResult};

use crate::log::PLAYER_NAME;
use crate::sql::Param::Int;
use crate::sql::{Input, Insert, Lookup, Packed, pack_tightly};
use crate::{Result, Session};

#[derive(Clone, Debug, PartialEq)]
pub struct PlayerRow {
    pub number: PlayerNumber,
    pub name: Player,
    pub state: PlayerState,
}

impl PlayerRow {
    /// Their own number, and those of the players who were merged into them.
    pub fn senders(&self) -> impl Iterator<Item = PlayerNumber> {
        [self.number].into_iter().chain(self.state.merged_from())
    }

    pub fn holds(&self, result: &RecordedResult) -> bool {
        self.state.merged_into().is_none() && self.senders().any(|sender| sender == result.sender())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Seat {
    pub device: DeviceHash,
    pub player: PlayerNumber,
    /// How many players the log had seen on the device before this one.
    pub seat: i64,
    /// A reviewer has approved this player on this device.
    pub cleared: bool,
}

pub(crate) fn insert(players: &[PlayerRow]) -> Insert {
    let input = Input::default()
        .ints("number", players.iter().map(|player| player.number.0))
        .ints("wake_at", players.iter().map(|player| player.state.status.next_expiry().map(|at| at.0)))
        .texts("name", players.iter().map(|player| player.name.as_str()))
        .blobs("state", players.iter().map(|player| pack_tightly(&player.state)));
    let replace =
        "ON CONFLICT (number, game) DO UPDATE SET wake_at = excluded.wake_at, state = excluded.state";
    Insert { table: "players", input, on_conflict: replace }
}

pub(crate) fn insert_seats(seats: &[Seat]) -> Insert {
    let input = Input::default()
        .ints("device", seats.iter().map(|seat| seat.device.0))
        .ints("seat", seats.iter().map(|seat| seat.seat))
        .ints("player", seats.iter().map(|seat| seat.player.0))
        .ints("cleared", seats.iter().map(|seat| i64::from(seat.cleared)));
    Insert {
        table: "seats",
        input,
        on_conflict: "ON CONFLICT (device, seat) DO UPDATE SET cleared = excluded.cleared",
    }
}

impl Session {
    pub async fn players_by_name(&mut self, names: &[&Player]) -> Result<Vec<PlayerRow>> {
        let input = Input::default().texts("name", names.iter().map(|name| name.as_str()));
        self.players("t.name = i.name AND t.game = $1", input).await
    }

    /// Erased players are left out.
    pub async fn players_by_number(&mut self, numbers: &[PlayerNumber]) -> Result<Vec<PlayerRow>> {
        let input = Input::default().ints("number", numbers.iter().map(|number| number.0));
        self.players("t.number = i.number AND t.game = $1 AND t.name IS NOT NULL", input).await
    }

    /// The player whose results this one's are: themselves, unless they were merged.
    pub async fn holder(&mut self, mut row: PlayerRow) -> Result<PlayerRow> {
        while let Some(next) = self.players_by_number(row.state.merged_into().as_slice()).await?.pop() {
            row = next;
        }
        Ok(row)
    }

    async fn players(&mut self, matching: &str, input: Input) -> Result<Vec<PlayerRow>> {
        let lookup = Lookup { select: "t.number, t.name, t.state", table: "players", matching, first: "" };
        let rows = self.lookup(lookup, &[], input).await?.into_iter();
        Ok(rows.map(|(number, name, Packed(state))| PlayerRow { number, name, state }).collect())
    }

    pub(crate) async fn next_to_wake(&mut self, limit: usize) -> Result<Vec<(Millis, PlayerNumber)>> {
        let sql = "SELECT wake_at, number FROM players WHERE wake_at IS NOT NULL AND game = $1 ORDER BY wake_at LIMIT $2";
        self.query(sql, &[Int(limit as i64)]).await
    }

    pub async fn seats(&mut self, pairs: &[(PlayerNumber, DeviceHash)]) -> Result<Vec<Seat>> {
        let matching = "t.player = i.player AND t.game = $1 AND t.device = i.device";
        let select = "t.device, t.player, t.seat, t.cleared <> 0 AS cleared";
        let lookup = Lookup { select, table: "seats", matching, first: "" };
        let input = Input::default()
            .ints("player", pairs.iter().map(|pair| pair.0.0))
            .ints("device", pairs.iter().map(|pair| pair.1.0));
        self.lookup(lookup, &[], input).await
    }

    /// How many players each device has had. One with none is left out.
    pub async fn seat_counts(&mut self, devices: &[DeviceHash]) -> Result<Vec<(DeviceHash, i64)>> {
        let first = "ORDER BY t.seat DESC LIMIT 1";
        let lookup =
            Lookup { select: "t.device, t.seat + 1", table: "seats", matching: "t.device = i.device", first };
        self.lookup(lookup, &[], Input::default().ints("device", devices.iter().map(|device| device.0))).await
    }

    /// For each player, the device and the name of others on their devices: the first `limit` seats of up to `limit` devices.
    pub async fn linked_players(
        &mut self,
        players: &[PlayerNumber],
        limit: i64,
    ) -> Result<Vec<(PlayerNumber, DeviceHash, Player)>> {
        let matching = "t.player = i.player AND t.game = $1";
        let own = Lookup {
            select: "t.player, t.device",
            table: "seats",
            matching,
            first: "ORDER BY t.device LIMIT $2",
        };
        let input = Input::default().ints("player", players.iter().map(|player| player.0));
        let own: Vec<(i64, i64)> = self.lookup(own, &[Int(limit)], input).await?;

        let select = format!("i.player, {PLAYER_NAME}, i.device");
        let matching = "t.device = i.device AND t.player <> i.player";
        let others = Lookup { select: &select, table: "seats", matching, first: "ORDER BY t.seat LIMIT $2" };
        let input = Input::default()
            .ints("player", own.iter().map(|seat| seat.0))
            .ints("device", own.iter().map(|seat| seat.1));
        let rows = self.lookup::<(_, Option<_>, _)>(others, &[Int(limit)], input).await?.into_iter();
        Ok(rows.filter_map(|(player, other, device)| Some((player, device, other?))).collect())
    }
}
