#include "models/shrink/sample_text.h"

namespace ganglion::models {

std::string_view calibration_text() {
  return R"text(The harbour at Port Ellery silted up in the winter of 1871, and within ten years most
of the fishing families had moved north. Those who stayed turned to salt, which they raked from
shallow pans behind the dunes and sold to the inland towns. When the railway finally arrived, it
brought visitors instead of trade. Today the old customs house is a museum, open from April to
October, and the pans are a reserve for wading birds.

A cell keeps its inside different from its outside by spending energy. Pumps in the membrane push
sodium ions out and pull potassium ions in, which leaves a small voltage across it. In a nerve cell,
channels open when that voltage passes a threshold, and the resulting pulse travels along the axon
at up to 120 metres per second. Local anaesthetics work by blocking these channels.

<|im_start|>system
You are a helpful assistant. Answer briefly and say so when you are not sure.<|im_end|>
<|im_start|>user
My laptop connects to the Wi-Fi but no websites load. What should I try first?<|im_end|>
<|im_start|>assistant
First check whether other devices on the same network work. If they don't, restart the router. If
they do, the problem is probably DNS: try `ping 192.0.2.1`, then `nslookup example.com`, and tell me
what each one prints.<|im_end|>

def merge_intervals(intervals: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the smallest list of intervals that covers the same points."""
    merged = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged

"You said you'd be back by six," Marta said, without looking up from the stove.
"The bridge was closed." He hung his wet coat on the door and waited for her to ask why. She didn't.
The soup had been ready for an hour, the children were asleep, and on the table lay the letter that
neither of them wanted to open. Outside, a dog barked twice and gave up.

TCP opens a connection with three packets: SYN, SYN-ACK and ACK. In a SYN flood, an attacker sends
the first from forged addresses and never completes the handshake, so the server's queue fills with
half-open connections. SYN cookies avoid keeping that state. Reflection attacks instead abuse UDP
services such as DNS, NTP and memcached, whose replies are far larger than the requests.

Mar 14 02:17:45 edge1 sshd[2291]: Failed password for root from 203.0.113.54 port 51022 ssh2
Mar 14 02:17:49 edge1 kernel: eth0: link is up, 10 Gbps full duplex, flow control off
198.51.100.7 - - [14/Mar/2024:02:18:03 +0000] "GET /api/v2/orders?page=3 HTTP/1.1" 200 5120
Note: 10.0.5.0/24 takes backups between 01:00 and 04:00; never block it. Ask the on-call engineer
before rate-limiting the payment gateway on port 8443.

Question: A train covers 180 km in 2 hours and 15 minutes. What is its average speed?
Answer: 2 hours and 15 minutes is 2.25 hours, and 180 / 2.25 = 80, so the speed is 80 km/h.
Question: Solve x^2 - 5x + 6 = 0.
Answer: The left side factors as (x - 2)(x - 3), so x = 2 or x = 3.
Theorem. There are infinitely many primes. Proof. Suppose that $p_1, \dots, p_n$ were all of them,
and let $N = p_1 \cdots p_n + 1$. No $p_i$ divides $N$, which is a contradiction.

## Lentil stew

**Serves 4.** Soften two onions in olive oil over a low heat, then add garlic, cumin and a pinch of
chilli. Stir in 300 g of red lentils, a tin of tomatoes and a litre of stock.

1. Simmer for 25 minutes, stirring now and then.
2. Season with salt and the juice of half a lemon.
3. Serve with yoghurt. It keeps for three days in the fridge.

{"id": 4812, "status": "shipped", "customer": {"name": "Aiko Tanaka", "country": "JP"},
 "items": [{"sku": "B-204", "quantity": 2, "price": 19.99}], "gift": false, "coupon": null}

SELECT region, COUNT(*) AS orders, AVG(total) FROM sales
WHERE created_at >= '2023-01-01' GROUP BY region HAVING COUNT(*) > 100 ORDER BY orders DESC;

The central bank left interest rates unchanged at 4.25% on Thursday, saying that inflation had eased
but wages were still rising faster than it had expected. Two of the nine committee members voted for
a cut. Shares in housebuilders fell after the announcement, while the currency gained half a cent
against the dollar. "We are not declaring victory," the governor told reporters.

Le marché ouvre à sept heures, mais les meilleurs fromages sont déjà vendus avant neuf heures.
Der Zug nach München fällt heute wegen eines Sturms aus; bitte nehmen Sie den nächsten Bus.
Mañana vamos a visitar a mis abuelos, que viven en un pueblo pequeño cerca del mar.
Завтра будет холодно, поэтому возьмите тёплую куртку. 今天天气很好，我们去公园散步吧。

The Tenant shall not sublet the Premises, in whole or in part, without the prior written consent of
the Landlord, which shall not be unreasonably withheld. Either party may terminate this Agreement by
giving thirty (30) days' notice. Nothing in this section limits liability for fraud or negligence.

static int read_all(int fd, char *buffer, size_t size) {
  while (size > 0) {
    ssize_t n = read(fd, buffer, size);
    if (n <= 0) return -1;  /* error or end of file */
    buffer += n;
    size -= (size_t)n;
  }
  return 0;
}

$ sudo ip route add 10.20.0.0/16 via 10.0.0.1 dev eth1
$ grep -c ERROR /var/log/app/*.log | sort -t: -k2 -nr | head -5

honestly i wasn't expecting much for $30 but these headphones are GREAT. battery lasts all week,
they don't hurt my ears, and the case fits in a pocket. only gripe: the mic is kinda bad lol. 4/5
would buy again :)

<|im_start|>user
Which of these is a mammal? A) shark B) penguin C) dolphin D) turtle<|im_end|>
<|im_start|>assistant
C) dolphin. It breathes air, gives birth to live young and feeds them milk.<|im_end|>
<|im_start|>user
Thanks! Now write a short, polite email to move tomorrow's meeting to Friday.<|im_end|>
<|im_start|>assistant
Dear Sam,

I'm sorry, but something has come up and I can no longer make our meeting tomorrow. Would Friday at
10 a.m. suit you instead?

Best regards,
Priya<|im_end|>

Is it ever right to break a promise? One tradition says that only consequences count, so a promise
binds us just as long as keeping it does more good than harm. Its critics reply that this misses the
point: the person who trusted us has a claim that strangers lack. Most people, when pressed, hold
both views at once, and are uncomfortable with either on its own.

United scored twice in the last ten minutes to win 3-2, having trailed since the first half. Their
goalkeeper, who is only nineteen, saved a penalty in stoppage time. The result lifts them to fourth
place, two points behind their rivals with five games left to play.

Patients in the treatment group (n = 214) had lower blood pressure after twelve weeks than those
given a placebo (mean difference 6.1 mmHg, 95% CI 3.8 to 8.4; p < 0.001). Headache was the most
common side effect. However, the trial excluded adults over 75, so these findings may not apply to
them, and further research is needed.
)text";
}

std::string_view evaluation_text() {
  return R"text(Glaciers form where more snow falls in winter than melts in summer. Over many years
the lower layers are pressed into ice, which begins to flow downhill under its own weight. As it
moves, it carries rocks that grind the valley into the shape of a U. Most of the world's glaciers
are now shrinking, and the rivers that depend on them supply water to millions of people.

The printing press reached England in the fifteenth century. Before then, every book had to be
copied by hand, and few people outside the church could afford one. Cheaper books encouraged more
people to learn to read, and they also helped to fix the spelling of the language.

<|im_start|>user
What is the difference between a switch and a router?<|im_end|>
<|im_start|>assistant
A switch connects devices on the same local network and forwards frames by their MAC addresses. A
router connects different networks and forwards packets by their IP addresses. Most home devices
combine the two in a single box.<|im_end|>

When the old woman opened the shop that morning, she found a boy asleep against the door. He had no
shoes, and he was holding a violin case with both arms. She thought about calling someone, but it
was cold, so she woke him gently and asked whether he would like some breakfast.

function countWords(text) {
  const counts = new Map();
  for (const word of text.toLowerCase().split(/\s+/)) {
    counts.set(word, (counts.get(word) || 0) + 1);
  }
  return counts;
}

A shop sells pencils in boxes of 12. A teacher needs 150 pencils for her class. Since 12 times 12 is
144, twelve boxes are not enough, so she must buy 13 boxes and will have 6 pencils left over.

At 09:42 the monitoring system reported that the database server was not responding. The team found
that a disk had filled with log files after a change made the previous evening. Service was restored
at 10:15. To prevent this from happening again, we will add an alert for low disk space and review
the firewall rules that delayed access to the machine.

The city council has approved a plan to build 400 new homes on the site of a former factory.
Supporters say that the project will create jobs and reduce rents, but some residents are worried
about traffic and the lack of places in local schools. Work is expected to begin next spring.

To repot a houseplant, water it the day before and choose a pot only slightly larger than the old
one. Loosen the roots with your fingers, fill the gaps with fresh soil, and keep the plant out of
direct sunlight for about a week while it recovers.

version: 2
services:
  web:
    image: nginx:latest
    ports:
      - "8080:80"
    restart: always

Sleep is not simply a period of rest. During the night, the brain replays the events of the day and
strengthens some memories while letting others fade. Students who sleep well before an exam tend to
do better than those who stay up late to study, even when both groups spend the same amount of time
on the material. La biblioteca está cerrada los domingos, pero abre todos los demás días.
)text";
}

}  // namespace ganglion::models
