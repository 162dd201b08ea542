"""Made-up rows with a column of every kind, each of which tells something of the truth."""

import datetime as dt
import decimal

import numpy as np
import pyarrow as pa

WIDTH = 12
DIRECTION = np.random.default_rng(0).normal(size=WIDTH)
DIRECTION /= np.linalg.norm(DIRECTION)
MONDAY = dt.datetime(2025, 12, 22, tzinfo=dt.UTC)
DECLARED = {"categorical": ["country", "ticked", "grade"], "time": ["paid"]}
PHRASES = {  # pleased, displeased, neither, and what joins them
    "chinese": ("味道很香 服务周到", "菜都凉了 等了太久", "中午去的 坐在窗边 点了面条 离家不远 三个人吃", ""),
    "japanese": (
        "美味しかった また行きます",
        "冷めていた 二度と行かない",
        "昼に訪問 窓側の席 駅の近く 三人で 麺を注文",
        "",
    ),
    "thai": ("อร่อยจริง บริการเยี่ยม", "อาหารเย็นชืด รอนานเกิน", "ไปตอนเที่ยง นั่งริมหน้าต่าง สั่งบะหมี่ ใกล้บ้าน ไปสามคน", ""),
    "vietnamese": ("tuyệt-vời đậm-đà", "nguội-ngắt dở-tệ", "buổi-trưa cửa-sổ phở-bò gần-nhà ba-người", " "),
}


def make_reviews(random, pleased, languages):
    reviews = []
    for is_pleased, language in zip(pleased, languages, strict=True):
        good, bad, plain, joint = PHRASES[language]
        phrases = [*random.choice(plain.split(), 4), random.choice((good if is_pleased else bad).split())]
        reviews.append(joint.join(random.permutation(phrases)))
    return reviews


def make_table(rows, seed):
    """The features, typed as a warehouse would export them, and the true labels."""
    random = np.random.default_rng(seed)
    truth = random.integers(2, size=rows)

    def hint(accuracy=0.7):
        return np.where(random.random(rows) < accuracy, truth, 1 - truth)

    def pick(negative, positive):
        return [positive if side else negative for side in hint()]

    def number():
        return 0.5 * truth + random.normal(size=rows)

    weekdays = np.where(hint(), random.integers(5, 7, rows), random.integers(5, size=rows))
    hours = np.where(hint(), random.integers(4, size=rows), random.integers(10, 16, rows))
    created = [MONDAY + dt.timedelta(days=day, minutes=random.uniform(0, 1440)) for day in weekdays.tolist()]
    paid = (MONDAY.timestamp() + 3600 * hours + random.integers(3600, size=rows)).astype(np.int64)
    embeddings = random.normal(size=(rows, WIDTH)) + 1.5 * truth[:, None] * DIRECTION
    columns = {
        "id": [f"{seed}-{row}" for row in range(rows)],
        "amount": (100 + 20 * number()).round(2),
        "price": pa.array([decimal.Decimal(f"{value:.2f}") for value in number()], pa.decimal128(20, 8)),
        "wait": pa.array((60_000 + 5000 * number()).astype(np.int64), pa.duration("ms")),
        "member": pick(False, True),
        "plan": pa.array(pick("basic", "café")).dictionary_encode(),
        "country": pick(None, "NA"),
        "ticked": pick("1.2", "1,2"),
        "grade": pa.array(pick(decimal.Decimal(0), decimal.Decimal(2)), pa.decimal128(20, 8)),
        "review": make_reviews(random, hint(0.8), random.choice(list(PHRASES), rows)),
        "created": pa.array(created, pa.timestamp("us", "Asia/Kolkata")),
        "paid": 1000 * paid,
        "labels": [[label, str(random.choice(["web", "app"]))] for label in pick("new", "常連")],
        "device": [{"cores": cores, "mobile": bool(random.integers(2))} for cores in pick(2, 8)],
        "embedding": pa.array(list(embeddings.astype(np.float32))),
    }
    return pa.table(columns), truth


def make_votes(ids, truth):
    random = np.random.default_rng(len(truth))
    votes = {"id": ids}
    for name, accuracy in {"good": 0.9, "fair": 0.8, "poor": 0.7}.items():
        cast = np.where(random.random(len(truth)) < accuracy, truth, 1 - truth)
        votes[name] = np.where(random.random(len(truth)) < 0.7, cast, -1)
    return pa.table(votes)


def as_json(table):
    """The rows as a program would send them."""
    rows = table.to_pylist()
    for row in rows:
        row["price"] = float(row["price"])
        row["grade"] = int(row["grade"])
        row["wait"] = row["wait"].total_seconds()
        row["created"] = row["created"].isoformat()
    return rows
