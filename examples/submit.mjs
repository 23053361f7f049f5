// Submits one result to the game that `scoregate init` writes, and reads the player's rank.
import { setTimeout as sleep } from "node:timers/promises";

const game = `${process.env.SCOREGATE_URL ?? "http://127.0.0.1:8700"}/v1/games/arena`;
const headers = { authorization: `Bearer ${process.env.SCOREGATE_KEY ?? ""}`, "content-type": "application/json" };

/**
 * A result counts once however often it is sent, so anything but a refusal is tried again.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function call(path, body) {
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  for (let attempt = 0; attempt < 10; attempt++) {
    const response = await fetch(game + path, { ...request, signal: AbortSignal.timeout(40_000) }).catch(() => null);
    const text = await response?.text().catch(() => null);
    if (response && text) {
      if (response.ok) return JSON.parse(text);
      if (response.status < 500 && ![408, 429].includes(response.status)) throw new Error(text);
    }
    await sleep(1000 * Number(response?.headers.get("retry-after") ?? 0) + Math.random() * 50 * 2 ** attempt);
  }
  throw new Error(`${game} did not take it; keep the result and send it later`);
}

const [match, player] = ["m901", "ana"];
const receipt = await call("/results", { id: `${match}:${player}`, player, match, stats: { points: 120 } });
if (receipt.verdict !== "accepted" || !receipt.listed) throw new Error(`not on the board yet: ${JSON.stringify(receipt)}`);
// Scores are 64-bit, which a JavaScript number cannot always hold.
const entry = await call(`/boards/season/players/${encodeURIComponent(player)}?min_seq=${receipt.seq}&int64=string`);
console.log(`${receipt.verdict}: ${player} is number ${entry.rank} with ${BigInt(entry.score)}`);
