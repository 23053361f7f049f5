using System;
using System.Collections.Generic;
using System.Globalization;
using System.Runtime.Serialization;

namespace Scoregate
{
    /// <summary>One player's part in a match. Its id makes it count once, however often it is sent.</summary>
    [DataContract]
    public sealed class Result
    {
        [DataMember(Name = "id")] public string Id { get; set; }
        [DataMember(Name = "player")] public string Player { get; set; }
        [DataMember(Name = "stats")] public Dictionary<string, long> Stats { get; set; } = new Dictionary<string, long>();
        /// <summary>Keeps a result that is delivered late in the period in which it was played.</summary>
        public DateTimeOffset? At { get; set; }
        public DateTimeOffset? AccountCreatedAt { get; set; }
        [DataMember(Name = "match", EmitDefaultValue = false)] public string Match { get; set; }
        [DataMember(Name = "team", EmitDefaultValue = false)] public string Team { get; set; }
        [DataMember(Name = "outcome", EmitDefaultValue = false)] public string Outcome { get; set; }
        [DataMember(Name = "duration_ms", EmitDefaultValue = false)] public long? DurationMs { get; set; }
        [DataMember(Name = "device", EmitDefaultValue = false)] public string Device { get; set; }
        [DataMember(Name = "links", EmitDefaultValue = false)] public Dictionary<string, string> Links { get; set; }
        [DataMember(Name = "tags", EmitDefaultValue = false)] public Dictionary<string, string> Tags { get; set; }
        [DataMember(Name = "replaces", EmitDefaultValue = false)] public string Replaces { get; set; }
        [DataMember(Name = "version", EmitDefaultValue = false)] public long? Version { get; set; }

        [DataMember(Name = "at", EmitDefaultValue = false)]
        private string AtText { get => Written(At); set => At = Read(value); }

        [DataMember(Name = "account_created_at", EmitDefaultValue = false)]
        private string AccountCreatedAtText { get => Written(AccountCreatedAt); set => AccountCreatedAt = Read(value); }

        private static string Written(DateTimeOffset? time) => time?.ToString("o", CultureInfo.InvariantCulture);

        private static DateTimeOffset Read(string text) => DateTimeOffset.Parse(text, CultureInfo.InvariantCulture);
    }

    /// <summary>Means that the ledger has a result, whatever its verdict, unless it has a <see cref="Refusal"/>.</summary>
    [DataContract]
    public sealed class Receipt
    {
        [DataMember(Name = "id")] public string Id { get; private set; }
        /// <summary>As a read's <see cref="Table.MinSeq"/>, it makes that reflect the result.</summary>
        [DataMember(Name = "seq")] public long Seq { get; private set; }
        /// <summary>"accepted", "held" or "rejected".</summary>
        [DataMember(Name = "verdict")] public string Verdict { get; private set; }
        [DataMember(Name = "duplicate")] public bool Duplicate { get; private set; }
        [DataMember(Name = "listed")] public bool Listed { get; private set; }
        /// <summary>Not for the player to see.</summary>
        [DataMember(Name = "findings")] public List<Finding> Findings { get; private set; }
        [DataMember(Name = "late")] public List<string> Late { get; private set; }
        /// <summary>On a result of a batch that was not recorded.</summary>
        [DataMember(Name = "error")] public Problem Refusal { get; private set; }
    }

    [DataContract]
    public sealed class Finding
    {
        [DataMember(Name = "rule")] public string Rule { get; private set; }
        [DataMember(Name = "action")] public string Action { get; private set; }
        [DataMember(Name = "message")] public string Message { get; private set; }
    }

    /// <summary>A gateway's refusal. Its code is stable, and is null if something else answered.</summary>
    [DataContract]
    public sealed class Problem
    {
        [DataMember(Name = "status")] public int Status { get; internal set; }
        [DataMember(Name = "code")] public string Code { get; private set; }
        [DataMember(Name = "detail")] public string Detail { get; internal set; }

        internal bool IsTransient => Code != "ledger_refused" && (Status == 408 || Status == 429 || Status >= 500);
    }

    /// <summary>A call was refused, or with no <see cref="Problem"/>, got no answer and may or may not have been done.</summary>
    public sealed class ScoregateException : Exception
    {
        internal ScoregateException(Problem problem, TimeSpan retryAfter) : base(problem.Detail)
        {
            Problem = problem;
            RetryAfter = retryAfter;
        }

        internal ScoregateException(Exception cause) : base("the gateway did not answer", cause) { }

        public Problem Problem { get; }
        internal TimeSpan RetryAfter { get; }
    }

    [DataContract]
    public sealed class Entry
    {
        [DataMember(Name = "rank")] public long Rank { get; private set; }
        [DataMember(Name = "player")] public string Player { get; private set; }
        [DataMember(Name = "score")] public long Score { get; private set; }
        [DataMember(Name = "then")] public List<long> Then { get; private set; }
        [DataMember(Name = "exact")] public bool Exact { get; private set; }
        [DataMember(Name = "tier")] public string Tier { get; private set; }
        [DataMember(Name = "tags")] public Dictionary<string, string> Tags { get; private set; }
        [DataMember(Name = "profile")] public Dictionary<string, object> Profile { get; private set; }
        /// <summary>Given by <see cref="Client.RankAsync"/> alone.</summary>
        [DataMember(Name = "total")] public long Total { get; private set; }
    }

    /// <summary>Some rows of a board, in rank order.</summary>
    [DataContract]
    public sealed class Page
    {
        [DataMember(Name = "as_of_seq")] public long AsOfSeq { get; private set; }
        [DataMember(Name = "total")] public long Total { get; private set; }
        [DataMember(Name = "entries")] public List<Entry> Entries { get; private set; }
        /// <summary>The cursor of the next page, or null.</summary>
        [DataMember(Name = "next")] public string Next { get; private set; }
    }

    /// <summary>One of a board's tables.</summary>
    public sealed class Table
    {
        public Table(string board) { Board = board; }

        public string Board { get; }
        public string Period { get; set; }
        public Dictionary<string, string> Tags { get; } = new Dictionary<string, string>();
        public string BucketOf { get; set; }
        public long MinSeq { get; set; }
        /// <summary>A player who, if hidden, is to be shown in place.</summary>
        public string Viewer { get; set; }
    }
}
