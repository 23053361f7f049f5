// Answers the commands of tests/e2e/conformance.rs, one to a line.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"scoregate"
)

func parsed[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		log.Fatal(err)
	}
	return value
}

func answer(client *scoregate.Client, spool *scoregate.Spool, command, rest string) (parts []string, err error) {
	tell := func(outcome scoregate.Outcome) {
		if outcome.Refusal != nil {
			parts = append(parts, outcome.Refusal.Code)
		} else {
			parts = append(parts, outcome.ID+":"+outcome.Verdict)
		}
	}
	ctx, table, page := context.Background(), scoregate.Table{Board: "main"}, scoregate.Page{}
	seq, player, _ := strings.Cut(rest, " ")
	table.MinSeq, _ = strconv.ParseInt(seq, 10, 64)
	switch command {
	case "submit":
		var receipt scoregate.Receipt
		receipt, err = client.Submit(ctx, parsed[scoregate.Result](rest))
		tell(scoregate.Outcome{Receipt: receipt})
	case "all":
		var outcomes []scoregate.Outcome
		outcomes, err = client.SubmitAll(ctx, parsed[[]scoregate.Result](rest))
		for _, outcome := range outcomes {
			tell(outcome)
		}
	case "add":
		return []string{"kept"}, spool.Add(parsed[scoregate.Result](rest))
	case "flush":
		err = spool.Flush(ctx, tell)
	case "top":
		page, err = client.Top(ctx, table, 2, "")
	case "rank":
		page.Entries = make([]scoregate.Entry, 1)
		page.Entries[0], err = client.Rank(ctx, table, player)
	case "around":
		page, err = client.Around(ctx, table, player, 1)
	default:
		page, err = client.Lookup(ctx, table, []string{player, "nobody"})
	}
	for _, entry := range page.Entries {
		row := fmt.Sprintf("%d:%s=%d", entry.Rank, entry.Player, entry.Score)
		if name, isShown := entry.Profile["name"]; isShown {
			row += fmt.Sprintf("(%v)", name)
		}
		parts = append(parts, row)
	}
	return parts, err
}

func main() {
	client := scoregate.New(os.Getenv("URL"), "arena", os.Getenv("KEY"))
	client.Patience = parsed[time.Duration](os.Getenv("PATIENCE")) * time.Second
	spool, err := scoregate.OpenSpool(client, os.Getenv("SPOOL"))
	if err != nil {
		log.Fatal(err)
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 64<<20); lines.Scan(); {
		command, rest, _ := strings.Cut(lines.Text(), " ")
		parts, err := answer(client, spool, command, rest)
		var problem *scoregate.Problem
		if errors.As(err, &problem) && problem.Code != "" {
			parts = []string{problem.Code}
		} else if err != nil {
			parts = []string{"failed"}
		}
		fmt.Println(strings.Join(parts, " "))
	}
}
