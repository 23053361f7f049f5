// Package scoregate sends results to a Scoregate gateway and reads its boards.
// Whatever gets no answer, a 408, a 429 or a 5xx is sent again.
package scoregate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	resultsPerRequest = 2000
	// Half of the gateway's limit.
	bytesPerRequest = 4 << 20
)

// Client is a client of one game. It is safe for concurrent use.
type Client struct {
	// Patience is how long the pauses between one call's attempts may add up to.
	Patience time.Duration
	HTTP     *http.Client
	game     string
	key      string
}

// New returns a client with a minute's patience.
func New(gateway, game, key string) *Client {
	return &Client{
		Patience: time.Minute,
		// Longer than a gateway lets a result wait by default.
		HTTP: &http.Client{Timeout: 40 * time.Second},
		game: strings.TrimRight(gateway, "/") + "/v1/games/" + url.PathEscape(game),
		key:  strings.TrimSpace(key),
	}
}

// Submit sends one result. A refusal is a *Problem.
func (c *Client) Submit(ctx context.Context, result Result) (Receipt, error) {
	return call[Receipt](ctx, c, []string{"results"}, nil, result)
}

// SubmitAll sends any number of results, and answers for each in order.
// After an error it is safe to send them all again.
func (c *Client) SubmitAll(ctx context.Context, results []Result) ([]Outcome, error) {
	encoded := make([]json.RawMessage, len(results))
	for i, result := range results {
		var err error
		if encoded[i], err = encode(result); err != nil {
			return nil, err
		}
	}
	return c.submitEncoded(ctx, encoded)
}

func encode(result Result) (json.RawMessage, error) {
	encoded, err := json.Marshal(result)
	if len(encoded) > bytesPerRequest {
		return nil, errors.New("scoregate: a result is over 4 MiB")
	}
	return encoded, err
}

func (c *Client) submitEncoded(ctx context.Context, results []json.RawMessage) ([]Outcome, error) {
	var outcomes []Outcome
	for len(results) > 0 {
		count, size := 1, len(results[0])
		for count < len(results) && count < resultsPerRequest && size+len(results[count]) <= bytesPerRequest {
			size += len(results[count])
			count++
		}
		batch := map[string]any{"results": results[:count]}
		answer, err := call[struct{ Receipts []Outcome }](ctx, c, []string{"batches"}, nil, batch)
		if err != nil {
			return nil, err
		}
		if len(answer.Receipts) != count {
			return nil, fmt.Errorf("scoregate: %d results got %d receipts", count, len(answer.Receipts))
		}
		outcomes, results = append(outcomes, answer.Receipts...), results[count:]
	}
	return outcomes, nil
}

// Top reads a page, from the start if cursor is empty.
func (c *Client) Top(ctx context.Context, table Table, limit int, cursor string) (Page, error) {
	query := table.query("limit", strconv.Itoa(limit), "cursor", cursor)
	return call[Page](ctx, c, []string{"boards", table.Board, "top"}, query, nil)
}

// Rank reads one player's entry. One who has none gives a *Problem with the code "not_listed".
func (c *Client) Rank(ctx context.Context, table Table, player string) (Entry, error) {
	return call[Entry](ctx, c, []string{"boards", table.Board, "players", player}, table.query(), nil)
}

// Around reads a player with span rows on each side.
func (c *Client) Around(ctx context.Context, table Table, player string, span int) (Page, error) {
	path := []string{"boards", table.Board, "players", player, "around"}
	return call[Page](ctx, c, path, table.query("span", strconv.Itoa(span)), nil)
}

// Lookup reads the entries of those of up to 1,000 players who are listed.
func (c *Client) Lookup(ctx context.Context, table Table, players []string) (Page, error) {
	wanted := map[string]any{"players": append([]string{}, players...)}
	return call[Page](ctx, c, []string{"boards", table.Board, "lookup"}, table.query(), wanted)
}

// query leaves out those of the names whose value is empty.
func (t Table) query(pairs ...string) url.Values {
	query := url.Values{"min_seq": {strconv.FormatInt(t.MinSeq, 10)}}
	pairs = append(pairs, "period", t.Period, "bucket_of", t.BucketOf, "viewer", t.Viewer)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	for name, value := range t.Tags {
		query.Set("tags."+name, value)
	}
	return query
}

// call is a GET if there is nothing to send.
func call[T any](ctx context.Context, c *Client, path []string, query url.Values, sent any) (T, error) {
	var answer T
	address, method, body := c.game, http.MethodGet, []byte(nil)
	for _, part := range path {
		address += "/" + url.PathEscape(part)
	}
	if sent != nil {
		var err error
		if body, err = json.Marshal(sent); err != nil {
			return answer, err
		}
		method = http.MethodPost
	}
	left := c.Patience
	for backoff := 50 * time.Millisecond; ; {
		request, err := http.NewRequestWithContext(ctx, method, address+"?"+query.Encode(), bytes.NewReader(body))
		if err != nil {
			return answer, err
		}
		text, retryAfter, err := c.attempt(request)
		if err == nil {
			return answer, json.Unmarshal(text, &answer)
		}
		pause := retryAfter + backoff + time.Duration(rand.Int63n(int64(backoff)))
		var problem *Problem
		if left -= pause; left < 0 || (errors.As(err, &problem) && !problem.isTransient()) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, ctx.Err()
		case <-time.After(pause):
		}
		if backoff < 2*time.Second {
			backoff *= 2
		}
	}
}

func (c *Client) attempt(request *http.Request) (text []byte, retryAfter time.Duration, err error) {
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); err != nil || response.StatusCode == http.StatusOK {
		return text, 0, err
	}
	problem := &Problem{}
	if json.Unmarshal(text, problem) != nil || problem.Code == "" {
		problem = &Problem{Detail: "the answer is not a gateway's"}
	}
	problem.Status = response.StatusCode
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return nil, time.Duration(seconds) * time.Second, problem
}
