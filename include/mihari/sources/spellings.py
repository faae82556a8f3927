"""What platforms and people call things. To support another spelling, add it here.

Letter case, character width, spaces and punctuation do not count, nor does a currency, unit or
zone in closing brackets. Where a source has several spellings of a column, the earliest wins.
Each list runs: English and Japanese; other platforms; Portuguese, Spanish, German, French, Chinese.
"""

import re
import unicodedata

_NOTE = re.compile(r"\s*[(\[](?!all\b)([a-z]{1,3}|grams|kilograms|[$€£¥円])[)\]]$|[ _]utc$")
_ZONE_NOTE = re.compile(r"\s*[(\[](utc|gmt) ?[+-][\d:]+[)\]]$")
_MICROS = ("micro", "micros", "in micros", "micro currency", "in micro dollar", "millionths")

# fmt: off
# The first day of a period, which may be longer than a day.
PERIOD_STARTS = (
    "date_start", "Reporting starts", "レポート開始日", "Start Date (in UTC)",
    "Início dos relatórios", "Inicio del informe", "Berichtsbeginn", "Début des rapports",
    "分析報告開始", "Start date",
)
# Meta's "Results" are whatever the campaign aims at.
RESULTS = ("Results", "結果", "Resultados", "Ergebnisse", "Résultats")

COLUMNS: dict[str, tuple[str, ...]] = {
    "date": (
        "date", "Day", "segments.date", "TimePeriod", "Gregorian date", "date_start",
        "report_date", "日", "日付", "Reporting starts", "レポート開始日",
        "date_day", "stat_time_day", "By Day",
        "Dia", "Data", "Día", "Fecha", "Datum", "Tag", "Jour",
        # A bare "Start date" is more often the campaign's own.
        *PERIOD_STARTS[:-1],
    ),
    "campaign": (
        "campaign", "Campaign name", "キャンペーン", "キャンペーン名",
        "Campanha", "Nome da campanha", "Campaña", "Nombre de la campaña", "Kampagne",
        "Kampagnenname", "Campagne", "Nom de la campagne",
    ),
    "campaign_id": ("campaign_id", "キャンペーンID"),
    "impressions": (
        "impressions", "Impr.", "Imps", "metrics.impressions",
        "表示回数", "インプレッション", "インプレッション数",
        "impression_1", "Impression",
        "Impressões", "Impresiones", "Impressionen", "曝光次數",
    ),
    # Clicks that lead to the advertiser come before clicks of any kind.
    "clicks": (
        "Link clicks", "inline_link_clicks", "clicks", "metrics.clicks", "Clicks (destination)",
        "Clicks (all)", "リンクのクリック", "クリック数", "クリック(すべて)",
        "Outbound clicks", "Pin clicks", "clickthrough_1", "swipes",
        "Cliques no link", "Cliques", "Cliques (todos)",
        "Clics en el enlace", "Clics sur un lien", "Clics", "Clics (todos)", "Clics (tous)",
        "Link-Klicks", "Klicks", "Klicks (alle)", "連結點擊次數",
    ),
    "cost": (
        "cost", "Spend", "Amount spent", "metrics.cost_micros", "cost_micros",
        "費用", "コスト", "消化金額", "ご利用金額",
        "Total spent", "Total cost", "cost_in_local_currency", "Spend in account currency",
        "spend_in_dollar", "billed_charge_local_micro",
        *(f"{money} {unit}" for money in ("cost", "spend", "amount spent") for unit in _MICROS),
        "Custo", "Valor usado", "Valor gasto", "Coste", "Costo", "Importe gastado", "Kosten",
        "Ausgegebener Betrag", "Coût", "Montant dépensé", "花費金額",
    ),
    "conversions": (
        "conversions", "Conv.", "metrics.conversions", "ConversionsQualified", "Purchases",
        "コンバージョン", "コンバージョン数", "購入",
        "Total conversions (Checkout)", "total_conversions", "external_website_conversions",
        "conversion_purchases", "7 Day Total Orders (#)", "14 Day Total Orders (#)",
        "Conversões", "Conversiones", "Compras", "Käufe", "Achats",
        *RESULTS,
    ),
    "conversion_value": (
        "conversion_value", "conversions_value", "Conv. value", "metrics.conversions_value",
        "Total conv. value", "Purchases conversion value", "Purchase conversion value",
        "Website purchases conversion value", "Revenue", "コンバージョン値", "コンバージョンの価値",
        "購入のコンバージョン値", "売上",
        "7 Day Total Sales", "14 Day Total Sales", "conversion_value_in_local_currency",
        "total_checkout_value_in_micro_dollar", "conversion_purchases_value",
        "Valor de conv.", "Valor de conversão da compra", "Valor de conversión de compras",
        "Conv.-Wert", "Valeur de conv.", "Valeur de conversion des achats",
    ),
    "mat_id": (
        "mat_id", "mat", "device_id", "device", "sensor_id", "scale_id", "serial_number",
        "マットID", "マット", "デバイスID", "シリアル番号",
    ),
    "measured_at": (
        "measured_at", "timestamp", "datetime", "time", "ts", "epoch", "date",
        "計測日時", "測定日時", "日時", "時刻", "utc_timestamp", "utc_datetime", "utc_time",
    ),
    "weight_g": (
        "weight_g", "weight_grams", "grams", "weight_kg", "kilograms", "kg", "weight_lb",
        "weight", "重量", "重さ",
    ),
    "timestamp": (
        "timestamp", "datetime", "time", "ts", "date", "day", "ds", "日時", "時刻", "日付", "日",
        "utc_timestamp", "utc_datetime", "utc_time",
    ),
    "series": ("series", "metric", "metric_name", "unique_id", "系列"),
    "value": ("value", "y", "値"),
    # Of a list of events.
    "from": ("from", "first", "first_day", "start", "start_date", "day", "date", "開始日", "日付"),
    "to": ("to", "last", "last_day", "end", "end_date", "until", "終了日"),
    # Of a list of budgets.
    "month": ("month", "月", "年月"),
    "amount": ("amount", "Monthly budget", "budget", "予算", "金額"),
    # The series of a report that has no campaigns.
    "below_campaign": (
        "Ad set name", "Ad group", "Ad group name", "広告セット名", "広告グループ",
        "Nome do conjunto de anúncios", "Nombre del conjunto de anuncios", "Grupo de anuncios",
        "Anzeigengruppenname", "Name der Anzeigengruppe", "Nom de l’ensemble de publicités",
        "Ad name", "広告の名前", "Nome do anúncio", "Nombre del anuncio", "Anzeigenname",
        "Nom de la publicité", "廣告名稱",
    ),
    # These are never read as data, but say how to take the others.
    "currency": (
        "Currency code", "Currency", "customer.currency_code", "account_currency",
        "通貨コード", "通貨", "Código da moeda", "Código de moneda", "Währungscode",
        "Code de la devise",
    ),
    "daily_budget": (
        "Daily budget", "campaign_budget_amount", "campaign_budget.amount_micros", "Budget amount",
        "Campaign budget", "Budget", "1日の予算", "日予算", "予算", "Orçamento", "Presupuesto",
    ),
    "day": ("date", "day", "日付"),
    "period_end": (
        "Reporting ends", "date_stop", "レポート終了日", "End Date (in UTC)",
        "Encerramento dos relatórios", "Término dos relatórios", "Fin del informe", "Berichtsende",
        "Fin des rapports", "分析報告結束",
    ),
    "result_type": (
        "Result indicator", "Result type", "結果インジケーター", "結果の指標",
        "Indicador de resultados", "Indicador de resultado", "Tipo de resultado",
        "Ergebnisindikator", "Ergebnistyp", "Indicateur de résultats", "Type de résultat",
    ),
    "click_type": ("Click type", "segments.click_type", "クリックタイプ"),
    "loaded_at": ("_airbyte_extracted_at", "_airbyte_emitted_at", "_sdc_batched_at"),
    "deleted": ("_fivetran_deleted",),
}

# The columns in which the cause of a finding is looked for. A name comes before an id.
DIMENSIONS: dict[str, tuple[str, ...]] = {
    "ad_group": (
        "ad_group", "Ad group name", "Ad set name", "Ad set", "Ad squad name",
        "広告グループ", "広告グループ名", "広告セット名",
        "Grupo de anúncios", "Nome do conjunto de anúncios", "Grupo de anuncios",
        "Nombre del conjunto de anuncios", "Anzeigengruppe", "Name der Anzeigengruppe",
        "Groupe d’annonces", "Nom de l’ensemble de publicités", "ad_group_id", "adset_id",
    ),
    "device": (
        "device", "segments.device", "Device type", "Impression device", "Device platform",
        "デバイス", "Dispositivo", "Gerät", "Appareil",
    ),
    "network": (
        "network", "Network (with search partners)", "ad_network_type", "segments.ad_network_type",
        "ネットワーク", "Rede", "Red", "Werbenetzwerk", "Réseau",
    ),
    "placement": ("placement", "platform_position", "配置", "Platzierung"),
    "platform": ("publisher_platform", "platform", "プラットフォーム"),
    "region": ("region", "地域", "都道府県", "Região", "Región", "Région"),
    "country": ("country", "Country/Territory", "country_code", "国", "País", "Land", "Pays"),
    "age": ("age", "Age range", "年齢"),
    "gender": ("gender", "性別"),
    "hour": ("hour", "Hour of the day", "Hour of day", "segments.hour", "時間帯"),
    "keyword": ("keyword", "Search keyword", "Keyword text", "キーワード"),
    "ad": ("ad", "Ad name", "広告の名前", "ad_id"),
}

# A column of these holds periods, even where each is written as its first day.
LONG_PERIODS = (
    "Week", "Month", "Quarter", "Year", "segments.week", "segments.month", "segments.quarter",
    "date_week", "date_month", "週", "月", "Semana", "Mês", "Mes", "Woche", "Monat", "Semaine",
    "Mois",
)
# fmt: on

# These may hold only the time of day, and leave the day to another column.
CLOCKS = ("time", "時刻")

# The aims of Meta's "Results" that are not conversions.
NOT_CONVERSIONS = (
    r"click|reach|impression|view|video|thruplay|engagement|like|クリック|リーチ"
    r"|cli[cq]|klick|alcance|reichweite|couverture|impres[is]|visuali|aufruf|vues|intera|engaja"
)

# Meta's columns that hold an array of every kind of action.
ACTION_ARRAYS = ("actions", "action_values")
# A table of a platform's own days has one of these, and its loader may append copies of them.
PLATFORM_DAYS = ("date_start", "segments.date", "TimePeriod", "stat_time_day", "_sdc_record_hash")
# The columns that tell apart the rows of one campaign and day in such a table.
ROW_KEYS = (
    r"((account|customer|campaign|adset|product|keyword)_?)?id|(ad_group_ad_)?ad_?id|ad_?group_?id"
    r"|\w*criterion_id|sdc_record_hash|segments_\w+|hourly_stats_\w+|age|gender|country|region"
    r"|dma|(impression_)?device(_?type|_platform)?|publisher_platform|platform_position|placement"
    r"|(ad_)?network(_type)?|(ad|adset|ad_group)_name"
)
# The titles, without spaces or marks, by which reports split a campaign's day.
SEGMENTS = (
    r"(segments)?((impression)?device(type|platform|os)?|(ad)?network(type)?|hour(ofday)?)"
    r"|ad(group|set)?(id|name)|adgroup|age|gender|country|region|(publisher)?platform|placement"
    r"|デバイス|ネットワーク|広告グループ名?|広告セット名"
)

# For each column with a unit: the unit, its size in the plain one, and words that announce it.
_MONEY = {
    "currency": (1.0, "currency"),
    "micros": (1e-6, "(cost|spend|spent|value|in)*micros?(dollars?|currency|units?)?|millionths?"),
}
UNITS: dict[str, dict[str, tuple[float, str]]] = {
    "cost": _MONEY,
    "conversion_value": _MONEY,
    "weight_g": {
        "g": (1, "g|grams?"),
        "kg": (1000, "kgs?|kilograms?"),
        "lb": (453.59237, "lbs?|pounds?"),
        "oz": (28.349523125, "oz|ounces?"),
    },
}

# What may stand before or after a sum of money, besides a currency's sign.
CURRENCIES = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES"
    "|KRW|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD"
    "|VND|ZAR|Rs|Rp|RM|S?Fr|kr|zł|Kč|Ft|lei|TL|S/|R|円|元|원"
)

BLANKS = ("", "-", "--", "–", "—", "null", "NULL", "\\N")
# A missed reading. In ad figures these words are errors, since a blank there is a zero.
NO_READING = ("NaN", "nan", "NA", "N/A", "n/a", "#N/A", "None")

# Without a date, a row whose name starts like this is a total.
TOTAL = r"(grand |sub)?totals?\b|gesamt|summe\b|合計|総計|小計"
# With a date it may be a campaign, unless it is one of Google's own daily totals.
DAILY_TOTAL = (
    r"(total|gesamt|合計)\pZ?[:：]\pZ?(account|(all |filtered |enabled |removed )*campaigns|search"
    r"|display|shopping|video|performance max|demand gen|アカウント|キャンペーン|検索|ディスプレイ"
    r"|conta|cuenta|konto|compte|(campanhas|campañas|campagnes)( filtr\pL+)?"
    r"|(gefilterte )?kampagnen|pesquisa|búsqueda|suche|recherche)$"
)

# How each month's name starts, without its accents, in languages other than English.
MONTHS = {
    "jan": "ene|jan",
    "feb": "fev",
    "mar": "mar|mrz",
    "apr": "abr|avr",
    "may": "mai",
    "jun": "juin",
    "jul": "juil",
    "aug": "ago|aou",
    "sep": "set",
    "oct": "o[uk]t",
    "nov": "nov",
    "dec": "dez|dic|dec",
}


def folded(name: str) -> str:
    """Remove differences of letter case, character width and padding."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def spelling_key(name: str) -> str:
    """Reduce a title to what two spellings of it have in common.

    >>> list(map(spelling_key, [" Amount spent (JPY)", "metrics.cost_micros", "Clicks (all)"]))
    ['amountspent', 'metricscostmicros', 'clicksall']
    """
    return re.sub(r"[^\w%]|_", "", _NOTE.sub("", _ZONE_NOTE.sub("", folded(name))))
