using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Scoregate
{
    /// <summary>
    /// Keeps results in a folder until a gateway has them. Each is a file, named so that they sort in the order in which they
    /// were added. One that the gateway refuses is renamed to end in ".refused". It is for any number of threads.
    /// </summary>
    public sealed class Spool
    {
        private readonly Client client;
        private readonly string folder;
        private readonly string writer = Guid.NewGuid().ToString("N");
        private readonly object naming = new object();
        private long lastTime;

        public Spool(Client client, string folder)
        {
            this.client = client;
            this.folder = Directory.CreateDirectory(folder).FullName;
        }

        /// <summary>Returns once the result would outlast a crash.</summary>
        public void Add(Result result)
        {
            var bytes = Encoding.UTF8.GetBytes(Client.Encode(result));
            string name;
            lock (naming)
            {
                lastTime = Math.Max(lastTime + 1, 1000 * DateTimeOffset.UtcNow.ToUnixTimeMilliseconds());
                name = Path.Combine(folder, lastTime.ToString("D20", CultureInfo.InvariantCulture) + "-" + writer);
            }
            using (var file = new FileStream(name + ".tmp", FileMode.CreateNew))
            {
                file.Write(bytes, 0, bytes.Length);
                file.Flush(flushToDisk: true);
            }
            File.Move(name + ".tmp", name + ".json");
        }

        /// <summary>Sends all that is in the folder, and tells of each result before its file goes. After a failure the rest stay.</summary>
        public async Task FlushAsync(Action<Receipt> tell, CancellationToken cancel = default)
        {
            var all = Directory.GetFiles(folder, "*.json").OrderBy(path => path, StringComparer.Ordinal).ToList();
            for (var start = 0; start < all.Count; start += Client.ResultsPerRequest)
            {
                var paths = new List<string>();
                var results = new List<string>();
                foreach (var path in all.Skip(start).Take(Client.ResultsPerRequest))
                {
                    UnlessGone(() =>
                    {
                        // A damaged file goes as null, and so is refused alone.
                        results.Add(Json.Write(Json.Read<Result>(File.ReadAllText(path))));
                        paths.Add(path);
                    });
                }
                var receipts = await client.SubmitEncodedAsync(results, cancel).ConfigureAwait(false);
                for (var place = 0; place < paths.Count; place++)
                {
                    var path = paths[place];
                    tell(receipts[place]);
                    if (receipts[place].Refusal == null)
                    {
                        File.Delete(path);
                    }
                    else
                    {
                        UnlessGone(() => File.Move(path, Path.ChangeExtension(path, ".refused")));
                    }
                }
            }
        }

        private static void UnlessGone(Action work)
        {
            try
            {
                work();
            }
            catch (FileNotFoundException)
            {
                // Another flush has sent it.
            }
        }
    }
}
