using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Http;
using System.Runtime.Serialization;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Scoregate
{
    /// <summary>
    /// A client of one game, for any number of threads. Whatever gets no answer, a 408, a 429 or a 5xx is sent again.
    /// A call that fails throws <see cref="ScoregateException"/>.
    /// </summary>
    public sealed class Client : IDisposable
    {
        internal const int ResultsPerRequest = 2000;
        // Half of the gateway's limit.
        private const int BytesPerRequest = 4 << 20;

        // Longer than a gateway lets a result wait by default.
        private readonly HttpClient http = new HttpClient { Timeout = TimeSpan.FromSeconds(40) };
        private readonly string game;

        public Client(string gateway, string game, string key)
        {
            this.game = gateway.TrimEnd('/') + "/v1/games/" + Uri.EscapeDataString(game);
            http.DefaultRequestHeaders.ExpectContinue = false;
            http.DefaultRequestHeaders.TryAddWithoutValidation("Authorization", "Bearer " + key?.Trim());
        }

        /// <summary>How long the pauses between one call's attempts may add up to.</summary>
        public TimeSpan Patience { get; set; } = TimeSpan.FromMinutes(1);

        public void Dispose() => http.Dispose();

        public Task<Receipt> SubmitAsync(Result result, CancellationToken cancel = default) =>
            CallAsync<Receipt>("/results", Encode(result), cancel);

        /// <summary>Sends any number of results, and answers for each in order. After a failure it is safe to send them all again.</summary>
        public Task<List<Receipt>> SubmitAllAsync(IEnumerable<Result> results, CancellationToken cancel = default) =>
            SubmitEncodedAsync(results.Select(Encode).ToList(), cancel);

        public Task<Page> TopAsync(Table table, int limit = 100, string cursor = null, CancellationToken cancel = default) =>
            CallAsync<Page>(PathOf(table, "top") + Parameter("limit", limit) + Parameter("cursor", cursor), null, cancel);

        /// <summary>A player who has no entry gives the code "not_listed".</summary>
        public Task<Entry> RankAsync(Table table, string player, CancellationToken cancel = default) =>
            CallAsync<Entry>(PathOf(table, "players", player), null, cancel);

        public Task<Page> AroundAsync(Table table, string player, int span = 5, CancellationToken cancel = default) =>
            CallAsync<Page>(PathOf(table, "players", player, "around") + Parameter("span", span), null, cancel);

        /// <summary>The entries of those of up to 1,000 players who are listed.</summary>
        public Task<Page> LookupAsync(Table table, IEnumerable<string> players, CancellationToken cancel = default) =>
            CallAsync<Page>(PathOf(table, "lookup"), "{\"players\":" + Json.Write(players.ToList()) + "}", cancel);

        internal static string Encode(Result result)
        {
            var json = Json.Write(result);
            return Encoding.UTF8.GetByteCount(json) <= BytesPerRequest ? json : throw new ArgumentException("a result is over 4 MiB", nameof(result));
        }

        internal async Task<List<Receipt>> SubmitEncodedAsync(List<string> results, CancellationToken cancel)
        {
            var receipts = new List<Receipt>();
            while (receipts.Count < results.Count)
            {
                var bytes = 0;
                var batch = results.Skip(receipts.Count).Take(ResultsPerRequest)
                    .TakeWhile((json, place) => (bytes += Encoding.UTF8.GetByteCount(json)) <= BytesPerRequest || place == 0).ToList();
                var answer = await CallAsync<BatchAnswer>("/batches", "{\"results\":[" + string.Join(",", batch) + "]}", cancel).ConfigureAwait(false);
                receipts.AddRange(answer.Receipts?.Count == batch.Count ? answer.Receipts : throw Foreign(200, TimeSpan.Zero));
            }
            return receipts;
        }

        private static string PathOf(Table table, params string[] parts) =>
            "/boards/" + string.Join("/", parts.Prepend(table.Board).Select(Uri.EscapeDataString))
            + "?min_seq=" + table.MinSeq.ToString(CultureInfo.InvariantCulture)
            + Parameter("period", table.Period) + Parameter("bucket_of", table.BucketOf) + Parameter("viewer", table.Viewer)
            + string.Concat(table.Tags.Select(tag => Parameter("tags." + tag.Key, tag.Value)));

        private static string Parameter(string name, object value) =>
            value == null ? "" : "&" + Uri.EscapeDataString(name) + "=" + Uri.EscapeDataString(Convert.ToString(value, CultureInfo.InvariantCulture));

        private static ScoregateException Foreign(int status, TimeSpan retryAfter) =>
            new ScoregateException(new Problem { Status = status, Detail = "the answer is not a gateway's" }, retryAfter);

        // It is a GET if there is no body.
        private async Task<T> CallAsync<T>(string path, string body, CancellationToken cancel) where T : class
        {
            var left = Patience;
            for (var backoff = 50; ; backoff = Math.Min(2 * backoff, 3000))
            {
                try
                {
                    return await AttemptAsync<T>(path, body, cancel).ConfigureAwait(false);
                }
                catch (ScoregateException failure) when (failure.Problem?.IsTransient != false)
                {
                    var pause = failure.RetryAfter + TimeSpan.FromMilliseconds(backoff + new Random(Guid.NewGuid().GetHashCode()).Next(backoff));
                    if ((left -= pause) < TimeSpan.Zero)
                    {
                        throw;
                    }
                    await Task.Delay(pause, cancel).ConfigureAwait(false);
                }
            }
        }

        private async Task<T> AttemptAsync<T>(string path, string body, CancellationToken cancel) where T : class
        {
            using (var request = new HttpRequestMessage(body == null ? HttpMethod.Get : HttpMethod.Post, game + path))
            {
                request.Content = body == null ? null : new StringContent(body, Encoding.UTF8, "application/json");
                try
                {
                    using (var response = await http.SendAsync(request, cancel).ConfigureAwait(false))
                    {
                        var bytes = await response.Content.ReadAsByteArrayAsync().ConfigureAwait(false);
                        var text = Encoding.UTF8.GetString(bytes);
                        var retryAfter = response.Headers.RetryAfter?.Delta ?? TimeSpan.Zero;
                        if (response.StatusCode == HttpStatusCode.OK)
                        {
                            // Mono does not always notice an answer that was cut short.
                            return Json.Read<T>(text) ?? throw new IOException("the answer is not whole");
                        }
                        var problem = Json.Read<Problem>(text);
                        throw problem?.Code == null ? Foreign((int)response.StatusCode, retryAfter) : new ScoregateException(problem, retryAfter);
                    }
                }
                catch (Exception cause) when (!cancel.IsCancellationRequested
                    && (cause is HttpRequestException || cause is WebException || cause is IOException || cause is OperationCanceledException))
                {
                    throw new ScoregateException(cause);
                }
            }
        }

        [DataContract]
        private sealed class BatchAnswer
        {
            [DataMember(Name = "receipts")] internal List<Receipt> Receipts { get; set; }
        }
    }
}
