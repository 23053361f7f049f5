package scoregate

import (
	"fmt"
	"time"
)

// Result is one player's part in a match. Its ID makes it count once, however often it is sent.
type Result struct {
	ID     string           `json:"id"`
	Player string           `json:"player"`
	Stats  map[string]int64 `json:"stats"`
	// At keeps a result that is delivered late in the period in which it was played.
	At               *time.Time        `json:"at,omitempty"`
	Match            string            `json:"match,omitempty"`
	Team             string            `json:"team,omitempty"`
	Outcome          string            `json:"outcome,omitempty"`
	DurationMS       *int64            `json:"duration_ms,omitempty"`
	Device           string            `json:"device,omitempty"`
	AccountCreatedAt *time.Time        `json:"account_created_at,omitempty"`
	Links            map[string]string `json:"links,omitempty"`
	Tags             map[string]string `json:"tags,omitempty"`
	Replaces         string            `json:"replaces,omitempty"`
	Version          *int64            `json:"version,omitempty"`
}

// Receipt means that the ledger has a result, whatever its verdict.
type Receipt struct {
	ID string `json:"id"`
	// Seq, as a read's MinSeq, makes that reflect the result.
	Seq int64 `json:"seq"`
	// Verdict is "accepted", "held" or "rejected".
	Verdict   string    `json:"verdict"`
	Duplicate bool      `json:"duplicate"`
	Listed    bool      `json:"listed"`
	Findings  []Finding `json:"findings"`
	Late      []string  `json:"late"`
}

// Finding is what a rule made of a result. It is not for the player to see.
type Finding struct {
	Rule    string `json:"rule"`
	Action  string `json:"action"`
	Message string `json:"message"`
}

// Outcome is what became of one result of a batch: a receipt, or with only its ID, a refusal.
type Outcome struct {
	Receipt
	Refusal *Problem `json:"error"`
}

// Problem is a gateway's refusal. Code is stable, and is empty if something else answered.
type Problem struct {
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string {
	return fmt.Sprintf("scoregate: %d %s: %s", p.Status, p.Code, p.Detail)
}

func (p *Problem) isTransient() bool {
	return p.Code != "ledger_refused" && (p.Status == 408 || p.Status == 429 || p.Status >= 500)
}

// Entry is one row of a board.
type Entry struct {
	Rank    int64             `json:"rank"`
	Player  string            `json:"player"`
	Score   int64             `json:"score"`
	Then    []int64           `json:"then"`
	Exact   bool              `json:"exact"`
	Tier    string            `json:"tier"`
	Tags    map[string]string `json:"tags"`
	Profile map[string]any    `json:"profile"`
	// Total is given by Rank alone.
	Total int64 `json:"total"`
}

// Page is some rows of a board, in rank order.
type Page struct {
	AsOfSeq int64   `json:"as_of_seq"`
	Total   int64   `json:"total"`
	Entries []Entry `json:"entries"`
	// Next is the cursor of the next page, or empty.
	Next string `json:"next"`
}

// Table names one of a board's tables. Only Board is required.
type Table struct {
	Board    string
	Period   string
	Tags     map[string]string
	BucketOf string
	MinSeq   int64
	// Viewer is a player who, if hidden, is to be shown in place.
	Viewer string
}
