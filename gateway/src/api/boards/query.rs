//! The parameters of a board's reads.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use schemars::JsonSchema;
use scoregate_engine::{Between, Paging, Scope, Whence, Which};
use scoregate_model::{InvalidField, Player, Seq, limits};
use serde::Deserialize;

use super::entries::Int64;
use crate::api::PAGE_DEFAULT;
use crate::auth::Role;
use crate::http::{App, Caller, Described, Operation, Params, Problem, Result, query_text, split_tags};

#[derive(Deserialize, JsonSchema)]
pub(super) enum Whom {
    /// Short for `viewer` with the player in the path.
    #[serde(rename = "self")]
    Themselves,
}

/// A read's parameters, and the table that they name.
pub(crate) struct Scoped<T>(pub(super) T, pub(super) Scope);

impl<T: JsonSchema> Described for Scoped<T> {
    fn describe(operation: &mut Operation<'_>) {
        Params::<T>::describe(operation);
        operation.json["description"] =
            "`tags.NAME=VALUE`, for each tag that the board is segmented by, chooses a segment.".into();
    }
}

/// Each read takes its own parameters and the common ones. `flatten` would let unknown ones through.
macro_rules! board_query {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            $($(#[$doc])* pub(super) $field: Option<$type>,)*
            /// `current`, `previous`, a season's name, or a date or instant within a period.
            period: Option<String>,
            /// The answer reflects at least the receipt with this `seq`.
            min_seq: Option<Seq>,
            /// The table of this player's bucket.
            bucket_of: Option<String>,
            /// A ranking to read in place of the live one. It needs the role `review`.
            ranking: Option<String>,
            #[serde(default)]
            #[allow(dead_code, reason = "every read takes it, and some have no score to send")]
            pub(super) int64: Int64,
        }

        impl FromRequestParts<App> for Scoped<$name> {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
                let (rest, tags) = split_tags(&parts.uri)?;
                let mut query: $name = query_text(&rest)?;
                if query.ranking.is_some() {
                    Caller::check_role(parts, app, Role::Review)?;
                }
                let bucket_of = query.bucket_of.as_deref().map(Player::parse).transpose();
                let bucket_of = bucket_of.map_err(|error| InvalidField::new("bucket_of", error.reason))?;
                let (period, ranking) = (query.period.take(), query.ranking.take());
                let scope = Scope { period, tags, min_seq: query.min_seq, ranking, bucket_of, viewer: None };
                Ok(Self(query, scope))
            }
        }
    };
}

/// A read that takes a range of ranks or of scores.
macro_rules! ranged_query {
    ($name:ident { $($own:tt)* }) => {
        board_query!($name {
            #[schemars(range(min = 1, max = limits::PAGE))]
            limit: u64,
            offset: u64,
            cursor: String,
            /// Only players of this rank or worse.
            #[schemars(range(min = 1))]
            from_rank: u64,
            /// Only players of this rank or better, everyone tied at it included.
            to_rank: u64,
            min_score: i64,
            max_score: i64,
            $($own)*
        });

        impl $name {
            pub(super) fn paging(self) -> Result<Paging> {
                let paging = paging(self.limit, self.offset, self.cursor)?;
                ranged(paging, (self.from_rank, self.to_rank), (self.min_score, self.max_score))
            }
        }
    };
}

ranged_query!(TopQuery {
    /// A player who, if hidden, is to be shown in place. With a token it is its holder.
    viewer: String
});
board_query!(StreamQuery {
    #[schemars(range(min = 1, max = limits::PAGE))]
    limit: u64,
    viewer: String,
    /// In place of the header, for `EventSource`.
    #[allow(dead_code, reason = "it is read along with the header")]
    token: String
});
board_query!(LookupQuery { viewer: String });
ranged_query!(RevisionQuery {
    /// A number, `final` or `newest`. Default: the final one if there is one, or else the newest.
    revision: String
});
board_query!(RowsQuery {
    #[schemars(range(min = 1, max = limits::PAGE))]
    limit: u64,
    cursor: String,
    /// A number, `final` or `newest`. Default: for changes the newest, and for rows as for the settlement.
    revision: String
});
board_query!(WinningsQuery {
    /// A number, `final` or `newest`. Default: the final one if there is one, or else the newest.
    revision: String
});
board_query!(SegmentsQuery {
    #[schemars(range(min = 1, max = limits::PAGE))]
    limit: u64,
    cursor: String
});
board_query!(AroundQuery {
    /// Rows on each side of the player.
    #[schemars(range(max = limits::SPAN))]
    span: u64,
    r#as: Whom,
    viewer: String
});
board_query!(RankQuery { r#as: Whom, viewer: String });
board_query!(ScoreQuery {
    viewer: String,
    score: i64,
    /// The tie-break columns, separated by commas.
    then: String
});
board_query!(PlainQuery {});
board_query!(PartsQuery {
    #[schemars(range(min = 1, max = limits::PAGE))]
    limit: u64,
    offset: u64
});

pub(super) fn paging(limit: Option<u64>, offset: Option<u64>, cursor: Option<String>) -> Result<Paging> {
    let whence = match (cursor, offset) {
        (Some(_), Some(_)) => return Err(InvalidField::new("offset", "cannot be given with `cursor`").into()),
        (Some(cursor), None) => Whence::Cursor(cursor),
        (None, offset) => Whence::Offset(offset.unwrap_or(0)),
    };
    Ok(Paging { whence, limit: limit.unwrap_or(PAGE_DEFAULT), between: None })
}

pub(super) fn which(revision: Option<&str>) -> Result<Option<Which>> {
    Ok(revision.map(str::parse).transpose()?)
}

fn ranged(
    paging: Paging,
    (from, to): (Option<u64>, Option<u64>),
    (min, max): (Option<i64>, Option<i64>),
) -> Result<Paging> {
    let refuse = |field, reason| Err(InvalidField::new(field, reason).into());
    let ranks = from.or(to).map(|_| from.unwrap_or(1)..=to.unwrap_or(u64::MAX));
    let scores = min.or(max).map(|_| min.unwrap_or(i64::MIN)..=max.unwrap_or(i64::MAX));
    let between = match (ranks, scores) {
        (Some(_), Some(_)) => return refuse("query", "takes ranks or scores, not both"),
        (Some(ranks), None) if *ranks.start() == 0 => return refuse("from_rank", "must be 1 or more"),
        (Some(ranks), None) if ranks.is_empty() => return refuse("to_rank", "is below `from_rank`"),
        (None, Some(scores)) if scores.is_empty() => return refuse("max_score", "is below `min_score`"),
        (ranks, scores) => ranks.map(Between::Ranks).or(scores.map(Between::Scores)),
    };
    if between.is_some() && matches!(paging.whence, Whence::Offset(1..)) {
        return refuse("offset", "cannot be given with ranks or scores");
    }
    Ok(Paging { between, ..paging })
}
