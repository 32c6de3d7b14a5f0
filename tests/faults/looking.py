"""What a customer sees of the latest delivery."""

from tests.support.waiting import until


async def latest(arauto, tenant="acme"):
    (delivery, *_) = await arauto.deliveries(tenant)
    return await arauto.call("GET", f"{tenant}/deliveries/{delivery['id']}")


async def portal_page(arauto, delivery):
    link = await arauto.call("POST", "acme/portal-links", {"role": "view", "locale": "en"})
    headers = {"Authorization": f"Bearer {link['token']}"}
    response = await arauto.http.get(f"/portal/deliveries/{delivery['id']}", headers=headers)
    assert response.status_code == 200, response.text
    return response.content.decode()


async def all_delivered(arauto, count):
    async def done():
        return await arauto.states() == ["delivered"] * count

    await until(done, 90)
