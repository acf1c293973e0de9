// Asks the server for one reply, and fills in a message as it comes.
import { stream } from "./api.js";
import { formatDevices } from "./format.js";
import { refresh } from "./state.js";

/** @param {import("./conversations.js").Conversation} conversation */
function historyOf({ system, messages }) {
  // A question that was refused, as for its length, would be refused again with every later one.
  const isRefusal = (/** @type {number} */ index) => messages[index]?.problem && !messages[index].content;
  const said = messages.filter(({ content, thinking }, index) => (content || thinking) && !isRefusal(index + 1));
  const turns = said.map(({ role, content, thinking }) => ({ role, content, thinking }));
  return system.trim() ? [{ role: "system", content: system }, ...turns] : turns;
}

/**
 * It never throws: a failure becomes the reply's problem.
 * @param {import("./conversations.js").Conversation} conversation
 * @param {import("./conversations.js").Message} reply Empty, and the last of its messages.
 * @param {AbortSignal} signal
 * @param {() => void} onChange
 */
export async function fetchReply(conversation, reply, signal, onChange) {
  const { model } = conversation;
  /** @type {Promise<Status | null> | undefined} */
  let status;
  let headers = new Headers();
  try {
    const request = { model, messages: historyOf(conversation) };
    for await (const line of stream("api/chat", request, signal, (received) => (headers = received))) {
      status ??= refresh(false); // Now, because the model may be unloaded as soon as it has answered.
      reply.content += line.message.content;
      if (line.message.thinking) reply.thinking = (reply.thinking ?? "") + line.message.thinking;
      onChange();
      if (!line.done) continue;

      // Behind a proxy, the status may be another machine's.
      const devices = headers.get("Candor-Devices");
      const running = (await status)?.models.find(
        (some) => some.name === model && formatDevices(some.devices) === devices,
      );
      // Those of the model's load are told once in a conversation.
      const told = new Set(conversation.messages.flatMap((message) => message.notices ?? []));
      reply.notices = [...(running?.notices ?? []).filter((notice) => !told.has(notice)), ...(line.notices ?? [])];
      if (line.done_reason === "length") reply.notices.push("The reply reached its limit, or filled the context.");
      reply.facts = {
        model,
        devices,
        tokensPerSecond: line.eval_duration > 0 ? (1e9 * line.eval_count) / line.eval_duration : null,
        promptTokens: line.prompt_eval_count,
        cachedTokens: line.prompt_eval_cached_count,
        usedTokens: line.prompt_eval_count + line.eval_count,
        context: Number(headers.get("Candor-Context")) || null,
      };
      return;
    }
    reply.problem = "The reply broke off.";
  } catch (error) {
    if (signal.aborted) reply.notices = ["Stopped."];
    else reply.problem = error instanceof Error ? error.message : String(error);
  }
}
