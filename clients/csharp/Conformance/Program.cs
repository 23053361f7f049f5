using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Threading.Tasks;

namespace Scoregate.Conformance
{
    /// <summary>Answers the commands of tests/e2e/conformance.rs, one to a line.</summary>
    internal static class Program
    {
        private static string Setting(string name) => Environment.GetEnvironmentVariable(name);

        private static long NumberOrZero(string text) => long.TryParse(text, out long number) ? number : 0;

        private static string Told(Receipt receipt) => receipt.Refusal?.Code ?? receipt.Id + ":" + receipt.Verdict;

        private static string Row(Entry entry) =>
            FormattableString.Invariant($"{entry.Rank}:{entry.Player}={entry.Score}") + (entry.Profile == null ? "" : "(" + entry.Profile["name"] + ")");

        private static async Task<IEnumerable<string>> Answer(Client client, Spool spool, string command, string rest)
        {
            var words = rest.Split(" ".ToCharArray(), 2);
            var table = new Table("main") { MinSeq = NumberOrZero(words[0]) };
            var told = new List<string>();
            switch (command)
            {
                case "submit":
                    told.Add(Told(await client.SubmitAsync(Json.Read<Result>(rest))));
                    return told;
                case "all":
                    return (await client.SubmitAllAsync(Json.Read<List<Result>>(rest))).Select(Told);
                case "add":
                    spool.Add(Json.Read<Result>(rest));
                    told.Add("kept");
                    return told;
                case "flush":
                    await spool.FlushAsync(receipt => told.Add(Told(receipt)));
                    return told;
                case "top":
                    return (await client.TopAsync(table, 2)).Entries.Select(Row);
                case "rank":
                    told.Add(Row(await client.RankAsync(table, words[1])));
                    return told;
                case "around":
                    return (await client.AroundAsync(table, words[1], 1)).Entries.Select(Row);
                default:
                    return (await client.LookupAsync(table, new[] { words[1], "nobody" })).Entries.Select(Row);
            }
        }

        private static void Main()
        {
            var patience = TimeSpan.FromSeconds(int.Parse(Setting("PATIENCE"), CultureInfo.InvariantCulture));
            using (var client = new Client(Setting("URL"), "arena", Setting("KEY")) { Patience = patience })
            using (var input = new StreamReader(Console.OpenStandardInput()))
            using (var output = new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true })
            {
                var spool = new Spool(client, Setting("SPOOL"));
                for (string line; (line = input.ReadLine()) != null;)
                {
                    var words = (line + " ").Split(" ".ToCharArray(), 2);
                    try
                    {
                        output.WriteLine(string.Join(" ", Answer(client, spool, words[0], words[1].TrimEnd()).GetAwaiter().GetResult()));
                    }
                    catch (ScoregateException failure)
                    {
                        output.WriteLine(failure.Problem?.Code ?? "failed");
                    }
                }
            }
        }
    }
}
